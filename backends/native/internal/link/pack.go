package link

import (
	"bytes"
	"compress/flate"
	"errors"

	"github.com/pbsgate/pbsgate/internal/base/codec"
)

// Pack compresses the job and its slots, so that one encoding serves all of its sisters. Each gets the whole list of
// nodes, so the work would otherwise grow with the square of their number.
func (s *Start) Pack() error {
	var packed bytes.Buffer
	writer, err := flate.NewWriter(&packed, flate.DefaultCompression)
	if err != nil {
		return err
	}
	err = errors.Join(codec.NewEncoder(writer).Encode(Start{Job: s.Job, Slots: s.Slots}), writer.Close())
	s.Job, s.Slots, s.Packed = Job{}, nil, packed.Bytes()
	return err
}

// Unpack undoes [Start.Pack], and leaves a start that is not packed as it is.
func (s *Start) Unpack() error {
	if s.Packed == nil {
		return nil
	}
	var whole Start
	err := codec.NewDecoder(flate.NewReader(bytes.NewReader(s.Packed))).Decode(&whole)
	s.Job, s.Slots, s.Packed = whole.Job, whole.Slots, nil
	return err
}
