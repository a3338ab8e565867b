package pbs

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/pbsgate/pbsgate/internal/base/shared"
)

const (
	// A job with a longer story or more dependencies, or whose kind takes more bytes to describe, stays whole.
	maxPackedList = 16
	maxKindBytes  = 4096
	// A job that differs by more than this from its pattern becomes the pattern for the next ones.
	maxDifferenceBytes = 512
)

// Packed is a job as the server keeps it. One that has yet to run is usually a pointer to another job of its kind, and
// one or two hundred bytes that say how it differs. Any other is whole.
//
// The store keeps the difference as it is, so its layout changes only with the database's version.
type Packed struct {
	ID ID
	// Either whole or pattern is set.
	whole   *Job
	pattern *Pattern
	// difference has the job's numbers as steps from the pattern's, and then its texts. See [appendText].
	difference string
}

// Whole returns a Packed that only points to the job.
func Whole(j *Job) Packed { return Packed{ID: j.ID, whole: j} }

// Pack returns the job in as little memory as it can. Nobody may change the job afterwards.
func Pack(j *Job) Packed {
	if !j.isPackable() {
		return Whole(j)
	}
	own, key := describe(j, make([]setting, 0, 16), make(shared.Key, 0, 512))
	if len(key) > maxKindBytes {
		return Whole(j)
	}
	buffer := make([]byte, 0, maxDifferenceBytes)
	if p := patterns.Find(key); p != nil {
		if difference := own.appendDifference(buffer, p); len(difference) <= maxDifferenceBytes {
			return Packed{ID: j.ID, pattern: p, difference: string(difference)}
		}
	}
	p := &Pattern{j, own.script, append([]setting(nil), own.settings...)}
	patterns.Put(key, p)
	return Packed{ID: j.ID, pattern: p, difference: string(p.appendDifference(buffer, p))}
}

// Difference returns nothing for a whole job. See [Pattern.Packed].
func (p Packed) Difference() string { return p.difference }

// Kind returns, at no cost, a job that is like this one: it has the same owner, group, submit host, queue and state,
// its attempt has the same backend and phase, and the same attributes are set. A job that has slots is its own kind.
func (p Packed) Kind() *Job {
	if p.pattern == nil {
		return p.whole
	}
	return p.pattern.job
}

// Scratch is the memory for one unpacked job.
type Scratch struct {
	job     Job
	attempt Attempt
}

// Unpack returns the job. The zero Packed gives nil.
func (p Packed) Unpack() *Job {
	if p.pattern == nil {
		return p.whole
	}
	return p.UnpackInto(new(Scratch))
}

// UnpackInto is Unpack, except that the job and its Attempt are good only until the scratch is used again. The texts and
// lists in them stay good.
func (p Packed) UnpackInto(scratch *Scratch) *Job {
	if p.pattern == nil {
		return p.whole
	}
	j, d := &scratch.job, differenceReader(p.difference)
	*j = *p.pattern.job
	j.ID = p.ID
	j.Story, j.Depends.After = slices.Clone(j.Story), slices.Clone(j.Depends.After)
	if j.Attempt != nil {
		scratch.attempt = *j.Attempt
		j.Attempt = &scratch.attempt
		j.Attempt.Key.Job = p.ID.Seq
	}
	for _, n := range j.appendNumbers(make([]*int64, 0, 16)) {
		*n += d.number()
	}
	j.SubmitKey, j.Cookie = d.text(j.SubmitKey), d.text(j.Cookie)
	for i := range j.Story {
		j.Story[i].Text = d.text(j.Story[i].Text)
	}
	p.pattern.readRequest(&d, j)
	hasUsualOutput, hasUsualError := d.number() != 0, d.number() != 0
	for _, s := range p.pattern.settings {
		if value := d.text(s.value); value != s.value {
			_ = s.Load(&j.Settings, value) // It takes whatever Get gave.
		}
	}
	var buffer [256]byte
	if hasUsualOutput {
		j.OutputPath = string(j.appendUsualPath(buffer[:0], 'o'))
	}
	if hasUsualError {
		j.ErrorPath = string(j.appendUsualPath(buffer[:0], 'e'))
	}
	return j
}

// appendDifference writes what UnpackInto reads. Both jobs are of one kind.
func (p *Pattern) appendDifference(d []byte, from *Pattern) []byte {
	j := p.job
	theirs := from.job.appendNumbers(make([]*int64, 0, 16))
	for i, n := range j.appendNumbers(make([]*int64, 0, 16)) {
		d = binary.AppendVarint(d, *n-*theirs[i])
	}
	d = appendText(d, j.SubmitKey, from.job.SubmitKey)
	d = appendText(d, j.Cookie, from.job.Cookie)
	for i, h := range j.Story {
		d = appendText(d, h.Text, from.job.Story[i].Text)
	}
	d = appendText(d, p.script, from.script)
	for i := range j.Resources {
		d = appendText(d, j.Resources[i].Value, from.job.Resources[i].Value)
	}
	var buffer [256]byte
	hasUsualOutput := j.OutputPath == string(j.appendUsualPath(buffer[:0], 'o'))
	hasUsualError := j.ErrorPath == string(j.appendUsualPath(buffer[:0], 'e'))
	d = shared.Key(d).Flags(hasUsualOutput, hasUsualError)
	for i, s := range p.settings {
		if (s.Name == AttrOutputPath && hasUsualOutput) || (s.Name == AttrErrorPath && hasUsualError) {
			s = from.settings[i]
		}
		d = appendText(d, s.value, from.settings[i].value)
	}
	return d
}

// appendNumbers lists those that differ between jobs of one kind.
func (j *Job) appendNumbers(list []*int64) []*int64 {
	list = append(list, &j.Created, &j.Modified, &j.Enqueued, &j.Eligible, &j.Completed, &j.Expires)
	list = append(list, &j.Order.Since, &j.Order.Rank, &j.Tries)
	if j.Attempt != nil {
		list = append(list, &j.Attempt.Key.Try)
	}
	for i := range j.Story {
		list = append(list, &j.Story[i].Time)
	}
	for i := range j.Depends.After {
		parent := &j.Depends.After[i].Job
		list = append(list, &parent.Seq, &parent.Index)
	}
	return list
}

// appendUsualPath gives what a stream's path mostly is if the user chose none. Such a path need not be kept.
func (j *Job) appendUsualPath(path []byte, s Stream) []byte {
	path = append(append(path, j.SubmitHost...), ':')
	path = append(append(path, j.WorkDir...), '/')
	path = append(append(path, j.Name...), '.', byte(s))
	return strconv.AppendInt(path, j.ID.Seq, 10)
}

// readRequest reads the name of the job's script and the values of its resources. It copies only a list that differs
// from the pattern's.
func (p *Pattern) readRequest(d *differenceReader, j *Job) {
	script := d.text(p.script)
	for i, r := range p.job.Resources {
		r.Value = d.text(r.Value)
		if r.Position.File == p.script {
			r.Position.File = script
		}
		if r == p.job.Resources[i] {
			continue
		}
		if SameList(j.Resources, p.job.Resources) {
			j.Resources = slices.Clone(j.Resources)
		}
		j.Resources[i] = r
	}
	if script == p.script {
		return
	}
	j.Findings = slices.Clone(j.Findings)
	for i := range j.Findings {
		if at := &j.Findings[i].Position; at.File == p.script {
			at.File = script
		}
	}
}

// sameText is written in place of a text that equals the pattern's.
const sameText = -1

// appendText writes how many bytes at the text's start are those of the pattern's, and then the rest with its length.
func appendText(d []byte, text, ofPattern string) []byte {
	if text == ofPattern {
		return binary.AppendVarint(d, sameText)
	}
	common := 0
	for common < min(len(text), len(ofPattern)) && text[common] == ofPattern[common] {
		common++
	}
	d = binary.AppendVarint(d, int64(common))
	d = binary.AppendVarint(d, int64(len(text)-common))
	return append(d, text[common:]...)
}

// differenceReader is what is left to read of a difference.
type differenceReader string

func (d *differenceReader) number() int64 {
	n, size := binary.Varint([]byte((*d)[:min(len(*d), binary.MaxVarintLen64)]))
	*d = (*d)[size:]
	return n
}

func (d *differenceReader) text(ofPattern string) string {
	common := d.number()
	if common == sameText {
		return ofPattern
	}
	length := d.number()
	rest := string((*d)[:length])
	*d = (*d)[length:]
	return ofPattern[:common] + rest
}
