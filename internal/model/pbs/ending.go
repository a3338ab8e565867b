package pbs

import (
	"errors"
	"slices"
	"strconv"
)

// UnopenedStatuses are the exit statuses of a job whose output, input or start folder cannot be opened, as a value of
// hold_on_exit.
const UnopenedStatuses = "-20,-21,-22"

// ErrorHold is the letter with which a release clears a job's [Fault], and no hold.
const ErrorHold = "e"

const maxStatuses = 64

// Fault says why a job is in an error hold. All is empty for a job that is in none.
type Fault struct {
	// Status is the exit status, and Time seconds since the epoch.
	Status, Time string
	// File is the path that could not be opened, and Reason what the system said.
	File, Reason string
}

func endingRows() []Attribute {
	return []Attribute{
		extra(AttrRequeueOnExit, WhileRunning, func(e *Extras) *string { return &e.RequeueOnExit }, checkStatuses),
		extra(AttrHoldOnExit, WhileRunning, func(e *Extras) *string { return &e.HoldOnExit }, checkStatuses),
		extra(AttrErrorStatus, Never, func(e *Extras) *string { return &e.Fault.Status }, anything),
		timestamp(extra(AttrErrorTime, Never, func(e *Extras) *string { return &e.Fault.Time }, anything)),
		extra(AttrErrorFile, Never, func(e *Extras) *string { return &e.Fault.File }, anything),
		extra(AttrErrorReason, Never, func(e *Extras) *string { return &e.Fault.Reason }, anything),
		extra(AttrStoppedBy, Never, func(e *Extras) *string { return &e.StoppedBy }, anything),
	}
}

func checkStatuses(value string) error {
	statuses := entries(value, ',')
	for _, status := range statuses {
		n, err := strconv.ParseInt(status, 10, 16)
		if err != nil || n == 0 || strconv.FormatInt(n, 10) != status || len(statuses) > maxStatuses {
			return errors.New("give up to 64 exit statuses other than 0, with commas between them")
		}
	}
	return nil
}

// RequeuesOn reports whether the job is to run again after ending with the status. One that has not started would
// only fail again at once.
func (s *Settings) RequeuesOn(status int) bool {
	return s.Extras != nil && status > 0 && slices.Contains(entries(s.Extras.RequeueOnExit, ','), strconv.Itoa(status))
}

// HoldsOn reports whether the status puts the job in an error hold.
func (s *Settings) HoldsOn(status int) bool {
	return s.Extras != nil && slices.Contains(entries(s.Extras.HoldOnExit, ','), strconv.Itoa(status))
}

// InError reports whether the job is in an error hold.
func (s *Settings) InError() bool { return s.Extras != nil && s.Extras.Fault.Status != "" }

// IsStopped reports whether the job's owner has stopped its processes. Unlike a suspension, that leaves its clock on.
func (s *Settings) IsStopped() bool { return s.Extras != nil && s.Extras.StoppedBy != "" }

// WaitsForNodes reports whether the job is to be admitted although no nodes can hold it.
func (s *Settings) WaitsForNodes() bool { return s.Extras != nil && isOn(s.Extras.WaitForNodes) }
