package pbs

import (
	"encoding/binary"
	"slices"
	"strconv"
)

// A difference says how a job differs from its pattern. It has three parts: the terms, behind their length; the
// outline; and the labels. The store keeps it as it is, so its layout changes only with the database's version.

// isLabel reports whether an attribute has no bearing on when and where a job runs.
func isLabel(name string) bool {
	switch name {
	case AttrJobName, AttrOutputPath, AttrErrorPath, AttrWorkDir, AttrSubmitArgs, AttrJobArguments, AttrComment:
		return true
	}
	return false
}

// These flags spare a difference the paths that follow from its other values.
const (
	usualOutput = 1 << iota
	usualError
	errorIsOutput
)

// appendDifference needs two jobs of one kind.
func (p *Pattern) appendDifference(d []byte, from *Pattern) []byte {
	terms := p.appendTerms(make([]byte, 0, 128), from)
	d = append(binary.AppendVarint(d, int64(len(terms))), terms...)
	theirs := from.job.appendNumbers(make([]*int64, 0, 16))
	for i, n := range p.job.appendNumbers(make([]*int64, 0, 16)) {
		d = binary.AppendVarint(d, *n-*theirs[i])
	}
	d = appendText(d, p.job.SubmitKey, from.job.SubmitKey)
	return p.appendLabels(d, from)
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

func (p *Pattern) appendTerms(d []byte, from *Pattern) []byte {
	for i := range p.job.Resources {
		d = appendText(d, p.job.Resources[i].Value, from.job.Resources[i].Value)
	}
	for i, s := range p.settings {
		if !isLabel(s.Name) {
			d = appendText(d, s.value, from.settings[i].value)
		}
	}
	return d
}

func (p *Pattern) readTerms(d *differenceReader, j *Job) {
	for i := range j.Resources {
		if value := d.text(j.Resources[i].Value); value != j.Resources[i].Value {
			p.ownResources(j)[i].Value = value
		}
	}
	for _, s := range p.settings {
		if !isLabel(s.Name) {
			s.read(d, j)
		}
	}
}

func (p *Pattern) appendLabels(d []byte, from *Pattern) []byte {
	j := p.job
	d = appendText(d, j.Cookie, from.job.Cookie)
	d = appendText(d, p.script, from.script)
	for i, h := range j.Story {
		d = appendText(d, h.Text, from.job.Story[i].Text)
	}
	paths := j.pathFlags()
	d = binary.AppendVarint(d, paths)
	for i, s := range p.settings {
		if isLabel(s.Name) && !follows(s.Name, paths) {
			d = appendText(d, s.value, from.settings[i].value)
		}
	}
	return d
}

func (p *Pattern) readLabels(d *differenceReader, j *Job) {
	j.Cookie = d.text(j.Cookie)
	if script := d.text(p.script); script != p.script {
		p.renameScript(j, script)
	}
	for i := range j.Story {
		j.Story[i].Text = d.text(j.Story[i].Text)
	}
	paths := d.number()
	for _, s := range p.settings {
		if isLabel(s.Name) && !follows(s.Name, paths) {
			s.read(d, j)
		}
	}
	var buffer [256]byte
	if paths&usualOutput != 0 {
		j.OutputPath = string(j.appendUsualPath(buffer[:0], 'o'))
	}
	if paths&usualError != 0 {
		j.ErrorPath = string(j.appendUsualPath(buffer[:0], 'e'))
	}
	if paths&errorIsOutput != 0 {
		j.ErrorPath = j.OutputPath
	}
}

func (s setting) read(d *differenceReader, j *Job) {
	if value := d.text(s.value); value != s.value {
		_ = s.Load(&j.Settings, value) // It takes whatever Get gave.
	}
}

func (j *Job) pathFlags() (flags int64) {
	var buffer [256]byte
	if j.OutputPath == string(j.appendUsualPath(buffer[:0], 'o')) {
		flags |= usualOutput
	}
	if j.ErrorPath == string(j.appendUsualPath(buffer[:0], 'e')) {
		flags |= usualError
	}
	if j.ErrorPath == j.OutputPath {
		flags |= errorIsOutput
	}
	return flags
}

// follows reports whether the flags give an attribute's value.
func follows(name string, paths int64) bool {
	return (name == AttrOutputPath && paths&usualOutput != 0) ||
		(name == AttrErrorPath && paths&(usualError|errorIsOutput) != 0)
}

// appendUsualPath gives what a stream's path mostly is if the user chose none.
func (j *Job) appendUsualPath(path []byte, s Stream) []byte {
	path = append(append(path, j.SubmitHost...), ':')
	path = append(append(path, j.WorkDir...), '/')
	path = append(append(path, j.Name...), '.', byte(s))
	return strconv.AppendInt(path, j.ID.Seq, 10)
}

// ownResources returns the job's list, after giving it a copy if it still has the pattern's.
func (p *Pattern) ownResources(j *Job) Resources {
	if SameList(j.Resources, p.job.Resources) {
		j.Resources = slices.Clone(j.Resources)
	}
	return j.Resources
}

func (p *Pattern) renameScript(j *Job, script string) {
	for i := range p.ownResources(j) {
		if at := &j.Resources[i].Position; at.File == p.script {
			at.File = script
		}
	}
	j.Findings = slices.Clone(j.Findings)
	for i := range j.Findings {
		if at := &j.Findings[i].Position; at.File == p.script {
			at.File = script
		}
	}
}

const (
	// sameText is written in place of a text that equals the pattern's.
	sameText = -1
	// A text that has less in common with the pattern's is written whole, since it can then be read without a copy.
	leastInCommon = 4
)

// appendText writes how many bytes at the text's start and at its end are the pattern's, and then the rest.
func appendText(d []byte, text, ofPattern string) []byte {
	if text == ofPattern {
		return binary.AppendVarint(d, sameText)
	}
	head, tail, most := 0, 0, min(len(text), len(ofPattern))
	for head < most && text[head] == ofPattern[head] {
		head++
	}
	for head+tail < most && text[len(text)-1-tail] == ofPattern[len(ofPattern)-1-tail] {
		tail++
	}
	if head+tail < leastInCommon {
		head, tail = 0, 0
	}
	own := text[head : len(text)-tail]
	d = binary.AppendVarint(binary.AppendVarint(d, int64(head)), int64(tail))
	return append(binary.AppendVarint(d, int64(len(own))), own...)
}

// differenceReader is what is left to read of a difference.
type differenceReader string

func (d *differenceReader) number() int64 {
	n, size := binary.Varint([]byte((*d)[:min(len(*d), binary.MaxVarintLen64)]))
	*d = (*d)[size:]
	return n
}

// section reads bytes that come behind their length.
func (d *differenceReader) section() differenceReader {
	length := d.number()
	section := (*d)[:length]
	*d = (*d)[length:]
	return section
}

func (d *differenceReader) text(ofPattern string) string {
	head := d.number()
	if head == sameText {
		return ofPattern
	}
	tail := int(d.number())
	return ofPattern[:head] + string(d.section()) + ofPattern[len(ofPattern)-tail:]
}
