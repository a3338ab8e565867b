package pbs

import "slices"

// Share makes the job use the memory of another where their values are equal. It changes no value. Jobs come in runs
// of like ones, so a job that shares with the one before it costs little more than its struct.
func (j *Job) Share(other *Job) {
	theirs := other.repeatedTexts()
	for i, text := range j.repeatedTexts() {
		if *text == *theirs[i] {
			*text = *theirs[i]
		}
	}
	if j.Extras != nil && other.Extras != nil && *j.Extras == *other.Extras {
		j.Extras = other.Extras
	}
	shareList(&j.Resources, other.Resources)
	shareList(&j.Findings, other.Findings)
	shareList(&j.Story, other.Story)
	shareList(&j.Depends.After, other.Depends.After)
}

func (j *Job) repeatedTexts() [21]*string {
	return [...]*string{
		&j.Name, &j.Account, &j.Project, &j.OutputPath, &j.ErrorPath, &j.Join, &j.MailPoints, &j.MailUsers, &j.Shells,
		&j.WorkDir, &j.SubmitArgs, &j.ArrayRequest, &j.Comment, (*string)(&j.Holds), &j.Suffix, &j.Owner, &j.Group,
		&j.SubmitHost, &j.Queue, &j.Cookie, &j.Depends.Met,
	}
}

func shareList[List ~[]T, T comparable](list *List, other List) {
	if len(other) > 0 && (SameList(*list, other) || slices.Equal(*list, other)) {
		*list = slices.Clip(other)
	}
}

// SameList reports whether two lists are the same memory, which is quicker than comparing them.
func SameList[List ~[]T, T any](a, b List) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
}
