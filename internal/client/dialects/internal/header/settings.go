package header

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// These methods carry out the directives that most systems have.

// Take gives an attribute the option's value.
func (j *Job) Take(o submit.Option, attribute, effect string) Outcome {
	j.Set(attribute, o.Value(), o.Position)
	return Exact(effect)
}

// Name sets the job's name.
func (j *Job) Name(o submit.Option) Outcome {
	name := submit.FitName(o.Value())
	j.Set(pbs.AttrJobName, name, o.Position)
	if name != o.Value() {
		return Approximate("the job is named %s", name)
	}
	return Exact("the job's name")
}

// Queue sets the job's queue.
func (j *Job) Queue(o submit.Option) Outcome { return j.Take(o, pbs.AttrQueue, "the job's queue") }

// Account sets the job's account.
func (j *Job) Account(o submit.Option) Outcome {
	return j.Take(o, pbs.AttrAccountName, "the job's account")
}

// MailTo sets the addresses for mail.
func (j *Job) MailTo(o submit.Option) Outcome {
	addresses := strings.Fields(strings.ReplaceAll(o.Value(), ",", " "))
	j.Set(pbs.AttrMailUsers, strings.Join(addresses, ","), o.Position)
	return Exact("where mail goes")
}

// Notification reads the words in which LoadLeveler and HTCondor ask for mail.
func (j *Job) Notification(o submit.Option) Outcome {
	points := map[string]string{"always": "abe", "complete": "ae", "error": "af", "start": "b", "never": "n"}
	value, known := points[strings.ToLower(o.Value())]
	if !known {
		return Refuse("write always, complete, error or never")
	}
	j.Set(pbs.AttrMailPoints, value, o.Position)
	return Exact("when mail is sent")
}

// Stream sets the template of the path of standard input, output or error.
func (j *Job) Stream(o submit.Option, attribute, template string) Outcome {
	j.Set(attribute, template, o.Position)
	effect := map[string]string{
		pbs.AttrInputPath: "the job's standard input", pbs.AttrOutputPath: "the file for standard output",
		pbs.AttrErrorPath: "the file for standard error", pbs.AttrStartDir: "the job starts there",
	}
	return Exact(effect[attribute]).Unless(pbs.CheckPathTemplate(template))
}

// TimeLimit sets walltime, cput or pcput. A limit of zero is none.
func (j *Job) TimeLimit(o submit.Option, resource string, limit time.Duration) Outcome {
	if limit == 0 {
		j.SetResource(resource, "", o.Position)
		return Exact("only the queue's limit applies")
	}
	j.SetResource(resource, translate.FormatTime(limit), o.Position)
	what := map[string]string{
		"walltime": "the job may run for ", "cput": "the job's CPU time is limited to ",
		"pcput": "each process's CPU time is limited to ",
	}
	return Exact(what[resource] + translate.FormatTime(limit))
}

// HardTimeLimit is [Job.TimeLimit] for a value such as "1:00:00,50:00". It passes over the limit behind the comma,
// which is for a warning.
func (j *Job) HardTimeLimit(o submit.Option, resource string) Outcome {
	hard, _, _ := strings.Cut(o.Value(), ",")
	limit, err := Clock(hard)
	return j.TimeLimit(o, resource, limit).Unless(err)
}

// SizeLimit sets a resource whose value is a size. A bare number counts in the unit.
func (j *Job) SizeLimit(o submit.Option, resource, unit, effect string) Outcome {
	size, _, _ := strings.Cut(o.Value(), ",")
	if IsUnlimited(size) {
		return Exact("only the queue's limit applies")
	}
	bytes, err := Size(size, unit)
	j.SetResource(resource, pbs.FormatBytes(bytes), o.Position)
	return Exact(effect).Unless(err)
}

// Priority sets the job's priority from a number for which the system's default is usual.
func (j *Job) Priority(o submit.Option, usual int) Outcome {
	const lowest, highest = -1024, 1023
	n, err := strconv.ParseInt(o.Value(), 10, 32)
	if err != nil {
		return Refuse("write a whole number")
	}
	j.Set(pbs.AttrPriority, strconv.Itoa(min(max(int(n)-usual, lowest), highest)), o.Position)
	return Exact("the job's priority")
}

// StartAt holds the job until a local time in one of the layouts. A time of day alone is the next such time.
func (j *Job) StartAt(o submit.Option, layouts ...string) Outcome {
	now := time.Now()
	for _, layout := range layouts {
		at, err := time.ParseInLocation(layout, o.Value(), time.Local)
		if err != nil {
			continue
		}
		if at.Year() == 0 {
			at = time.Date(now.Year(), now.Month(), now.Day(), at.Hour(), at.Minute(), at.Second(), 0, time.Local)
			if at.Before(now) {
				at = at.AddDate(0, 0, 1)
			}
		}
		return j.StartAfter(o, at)
	}
	return Refuse("this time cannot be read; write it like %s", now.Format(layouts[0]))
}

// StartAfter holds the job until a moment.
func (j *Job) StartAfter(o submit.Option, at time.Time) Outcome {
	j.Set(pbs.AttrExecutionTime, strconv.FormatInt(at.Unix(), 10), o.Position)
	return Exact("the job waits until " + at.Format(time.DateTime))
}

// Switch sets an attribute to True or False.
func (j *Job) Switch(o submit.Option, attribute string, on bool, effect string) Outcome {
	value := "False"
	if on {
		value = "True"
	}
	j.Set(attribute, value, o.Position)
	return Exact(effect)
}

// Hold has the job wait for qrls.
func (j *Job) Hold(o submit.Option) Outcome {
	j.Set(pbs.AttrHoldTypes, "u", o.Position)
	return Exact("the job is held until qrls releases it")
}

// Count reads a whole number above zero.
func Count(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 || n > pbs.MaxSlots {
		return 0, errors.New("write a whole number from 1 to " + strconv.Itoa(pbs.MaxSlots))
	}
	return n, nil
}

// Size returns bytes. A bare number counts in the unit, such as "mb".
func Size(text, unit string) (int64, error) {
	const most = 1 << 48
	text = strings.TrimSpace(text)
	if strings.Trim(text, "0123456789.") == "" {
		text += unit
	}
	bytes, ok := translate.Amount("mem", text)
	if !ok || bytes > most {
		return 0, errors.New("write a size such as 500MB or 4GB")
	}
	return bytes, nil
}

// Clock reads [[HOURS:]MINUTES:]SECONDS, or a word for no limit, which gives zero.
func Clock(text string) (time.Duration, error) {
	if IsUnlimited(text) {
		return 0, nil
	}
	seconds, ok := translate.Amount("walltime", text)
	if !ok || strings.Count(text, ":") > 2 {
		return 0, errors.New("write seconds, or HOURS:MINUTES:SECONDS")
	}
	return time.Duration(seconds) * time.Second, nil
}

// IsUnlimited reports whether a value is one of the words for no limit.
func IsUnlimited(text string) bool {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "unlimited", "infinite", "rlim_infinity":
		return true
	}
	return false
}

// Bool reads yes or no.
func Bool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1":
		return true, nil
	case "false", "f", "no", "n", "0":
		return false, nil
	}
	return false, errors.New("write yes or no")
}
