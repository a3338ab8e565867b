package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/signals"
)

const (
	// DirectLaunch is the value of "launch" for a job that starts with no login shell, and opens its own files.
	DirectLaunch = "direct"
	// UsersShell stands for the shell of the job's owner.
	UsersShell = "user"

	maxSignals = 4
)

// Launch holds the settings of a job with a [DirectLaunch]. See [backends.Direct] for their meanings.
type Launch struct {
	Kind                         string
	StartDir, InputPath          string
	OutputName, ErrorName        string
	ReplaceFiles, MakeFolders    string
	DefaultShell, LoginShell     string
	Variables, HostLine          string
	SlotAddressSpace             string
	KillSignals, WalltimeSignals string
	UnlimitedMemory              string
}

func launchRows() []Attribute {
	row := func(name string, field func(*Launch) *string, check func(string) error) Attribute {
		return extra(name, BeforeStart, func(e *Extras) *string { return field(&e.Launch) }, orEmpty(check))
	}
	type L = Launch
	return []Attribute{
		extra(AttrLaunch, AtSubmission, func(e *Extras) *string { return &e.Launch.Kind }, orEmpty(oneOf(DirectLaunch))),
		row(AttrStartDir, func(l *L) *string { return &l.StartDir }, CheckPathTemplate),
		row(AttrInputPath, func(l *L) *string { return &l.InputPath }, CheckPathTemplate),
		row(AttrOutputName, func(l *L) *string { return &l.OutputName }, CheckPathTemplate),
		row(AttrErrorName, func(l *L) *string { return &l.ErrorName }, CheckPathTemplate),
		row(AttrReplaceFiles, func(l *L) *string { return &l.ReplaceFiles }, lettersFrom("oe")),
		row(AttrMakeFolders, func(l *L) *string { return &l.MakeFolders }, lettersFrom("oed")),
		row(AttrDefaultShell, func(l *L) *string { return &l.DefaultShell }, checkPath),
		row(AttrLoginShell, func(l *L) *string { return &l.LoginShell }, checkPath),
		row(AttrStartVariables, func(l *L) *string { return &l.Variables }, checkStartVariables),
		row(AttrHostFile, func(l *L) *string { return &l.HostLine }, CheckPathTemplate),
		row(AttrSlotAddressSpace, func(l *L) *string { return &l.SlotAddressSpace }, checkBytes),
		row(AttrKillSignals, func(l *L) *string { return &l.KillSignals }, checkSignals),
		row(AttrWalltimeSignals, func(l *L) *string { return &l.WalltimeSignals }, checkSignals),
		row(AttrUnlimitedMemory, func(l *L) *string { return &l.UnlimitedMemory }, checkBool),
	}
}

// IsDirect reports whether the job has a [DirectLaunch].
func (s *Settings) IsDirect() bool { return s.Extras != nil && s.Extras.Launch.Kind != "" }

// CheckLaunch returns the name of a setting that does not go with the way in which the job starts, and why.
func (s *Settings) CheckLaunch() (name string, err error) {
	switch {
	case s.Extras == nil:
		return "", nil
	case !s.IsDirect():
		for _, row := range launchRows() {
			if row.Get(s) != "" {
				return row.Name, fmt.Errorf("%s needs %s=%s", row.Name, AttrLaunch, DirectLaunch)
			}
		}
		return "", nil
	case strings.Trim(s.Keep, "n") != "":
		return AttrKeepFiles, errors.New("this job writes its output in place")
	case s.Extras.Remove != "":
		return AttrRemoveFiles, errors.New("this job writes its output in place")
	}
	if err := CheckPathTemplate(s.OutputPath); err != nil {
		return AttrOutputPath, err
	}
	return AttrErrorPath, CheckPathTemplate(s.ErrorPath)
}

// Direct describes the job's launch to a backend. It is nil for a job that starts as under Torque.
func (s *Settings) Direct() *backends.Direct {
	if !s.IsDirect() {
		return nil
	}
	l := &s.Extras.Launch
	return &backends.Direct{
		StartDir: l.StartDir, MakeStartDir: strings.Contains(l.MakeFolders, "d"), Stdin: l.InputPath,
		Stdout: s.directFile('o'), Stderr: s.directFile('e'), DefaultShell: l.DefaultShell, LoginShell: l.LoginShell,
		Variables: entries(l.Variables, ';'), HostLine: l.HostLine, Project: s.Project,
		SlotAddressSpace: bytesIn(l.SlotAddressSpace), UnlimitedMemory: isOn(l.UnlimitedMemory),
		KillSignals: entries(l.KillSignals, ','), WalltimeSignals: entries(cmp.Or(l.WalltimeSignals, l.KillSignals), ','),
	}
}

// directFile gives a joined stream the other's file.
func (s *Settings) directFile(stream Stream) backends.DirectFile {
	if s.Join == "oe" || s.Join == "eo" {
		stream = Stream(s.Join[0])
	}
	l := &s.Extras.Launch
	file := backends.DirectFile{Path: s.OutputPath, Name: l.OutputName}
	if stream == 'e' {
		file = backends.DirectFile{Path: s.ErrorPath, Name: l.ErrorName}
	}
	file.Path = cmp.Or(file.Path, "/dev/null")
	if file.Name == "" {
		file.Name = MarkName + "." + string(stream) + MarkNumber
		if s.ArrayRequest+s.ProIndexes != "" {
			file.Name += "." + MarkIndex
		}
	}
	file.Replace = strings.Contains(l.ReplaceFiles, string(stream))
	file.MakeFolder = strings.Contains(l.MakeFolders, string(stream))
	return file
}

// directPath is [Job.Path] as far as the server knows it: only the node can tell a folder from a file.
func (j *Job) directPath(stream Stream) string {
	facts := Facts{
		MarkNumber: strconv.FormatInt(j.ID.Seq, 10), MarkName: j.Name, MarkQueue: j.Queue, MarkUser: j.Owner,
		MarkSubmitHost: j.SubmitHost, MarkHome: "$HOME",
	}
	if j.ID.IsElement() {
		facts[MarkIndex] = strconv.FormatInt(j.ID.Index, 10)
	} else if j.Array == nil {
		facts[MarkIndex] = ""
	}
	if j.HasStarted() && len(j.Attempt.Slots) > 0 {
		facts[MarkHost] = j.Attempt.Slots[0].Host
	}
	file := j.directFile(stream)
	full := file.Path
	if full == "." || strings.HasSuffix(full, "/") {
		full = path.Join(full, file.Name)
	}
	full = Anchored(full, Anchored(j.Extras.Launch.StartDir, MarkHome))
	return j.SubmitHost + ":" + facts.Text(full)
}

// Anchored returns the template of a full path, given that of the folder in which a relative one starts.
func Anchored(template, folder string) string {
	for _, start := range []string{"/", MarkHome, MarkTmpDir} {
		if strings.HasPrefix(template, start) {
			return template
		}
	}
	if template == "" || template == "." {
		return folder
	}
	return strings.TrimSuffix(folder, "/") + "/" + strings.TrimPrefix(template, "./")
}

func entries(list string, separator rune) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == separator })
}

func orEmpty(check func(string) error) func(string) error {
	return func(value string) error {
		if value == "" {
			return nil
		}
		return check(value)
	}
}

func checkBool(value string) error {
	_, err := ParseBool(value)
	return err
}

func isOn(value string) bool {
	on, _ := ParseBool(value)
	return on
}

// bytesBits keeps a size, times a host's slots, from overflowing.
const bytesBits = 48

func checkBytes(value string) error {
	if _, err := strconv.ParseUint(value, 10, bytesBits); err != nil {
		return errors.New("give a number of bytes below 256 TiB")
	}
	return nil
}

func bytesIn(value string) int64 {
	n, _ := strconv.ParseInt(value, 10, 64) // Checked by checkBytes, or not set.
	return n
}

func checkSignals(value string) error {
	names := entries(value, ',')
	for _, name := range names {
		if number, known := signals.Parse(name); !known || number == 0 || len(names) > maxSignals {
			return fmt.Errorf("give up to %d names of signals, with commas between them", maxSignals)
		}
	}
	return nil
}

func checkStartVariables(value string) error {
	const letters = "_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	for _, entry := range entries(value, ';') {
		name, _, assigns := strings.Cut(entry, "=")
		if !assigns || strings.IndexAny(name, letters) != 0 || strings.Trim(name, letters+"0123456789") != "" {
			return errors.New("write NAME=VALUE, with semicolons between variables")
		}
	}
	return cmp.Or(checkMarks(value, variableMarks), noControls(value))
}
