package conformance

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/pbsgate/pbsgate/conformance/internal/report"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/text"
)

const (
	recordingFormat  = "pbsgate-conformance-recording"
	recordingVersion = 1
	recordingLimit   = 256 << 20
)

// recording is what one queue did with some cases. It holds the cases too, so that any release can replay it anywhere.
type recording struct {
	Format  string         `json:"format"`
	Version int            `json:"version"`
	Cluster report.Cluster `json:"cluster"`
	Entries []entry        `json:"cases"`
	// Checksum covers the entries. A replay runs their commands, and a changed output would pass for the cluster's.
	Checksum string `json:"sha256"`

	cases []*testCase // one for each entry
}

type entry struct {
	source
	observation
}

// find returns what was seen of c. Outputs of another text under the same name say nothing about it.
func (r *recording) find(c *testCase) observation {
	i := slices.IndexFunc(r.Entries, func(e entry) bool { return e.ID == c.ID })
	switch {
	case i < 0:
		return observation{Skipped: "not among the recorded cases"}
	case r.Entries[i].Text != c.Text || !bytes.Equal(r.Entries[i].Script, c.Script):
		return observation{Skipped: "recorded with another text of the case"}
	}
	return r.Entries[i].observation
}

func (r *recording) checksum() (string, error) {
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(r.Entries)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func (r *recording) save(path string) (err error) {
	r.Format, r.Version = recordingFormat, recordingVersion
	r.Checksum, err = r.checksum()
	if err != nil {
		return err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", " ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return err
	}
	if text.Len() > recordingLimit {
		return fmt.Errorf("%s would be larger than %d MiB; record fewer cases at a time", path, recordingLimit>>20)
	}
	return home.ReplaceFile(path, text.Bytes(), 0o644)
}

func loadRecording(path string) (*recording, error) {
	content, err := readAtMost(path, recordingLimit)
	if err != nil {
		return nil, err
	}
	r, err := parseRecording(text.Clean(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r.Cluster.Name = filepath.Base(path)
	return r, nil
}

func parseRecording(text []byte) (*recording, error) {
	// The version is judged before a newer layout can be mistaken for damage.
	var head struct {
		Format  string
		Version int
	}
	if !bytes.Contains(text, []byte(recordingFormat)) {
		return nil, errors.New("not a recording; make one with: pbsgate conformance record")
	}
	err := json.Unmarshal(text, &head)
	if err == nil && head.Version > recordingVersion {
		return nil, fmt.Errorf("the recording has version %d, and this pbsgate reads up to version %d; use a newer pbsgate",
			head.Version, recordingVersion)
	}
	r := &recording{}
	if err == nil {
		err = json.Unmarshal(text, r)
	}
	if err == nil {
		err = r.check()
	}
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		err = fmt.Errorf("line %d: %w", bytes.Count(text[:syntax.Offset], []byte("\n"))+1, err)
	}
	if err != nil {
		return nil, fmt.Errorf("the recording is damaged: %w; copy it again, or record anew", err)
	}
	return r, nil
}

// check also parses the cases.
func (r *recording) check() error {
	if r.Format != recordingFormat || r.Version < 1 {
		return errors.New("it lacks its format or version")
	}
	if sum, err := r.checksum(); err != nil || sum != r.Checksum {
		return errors.New("its cases do not match its checksum")
	}
	seen := map[string]bool{}
	for _, e := range r.Entries {
		if seen[e.ID] {
			return fmt.Errorf("%s is there twice", e.ID)
		}
		seen[e.ID] = true
		c, err := e.parse()
		if err != nil {
			return fmt.Errorf("%s: %w", e.ID, err)
		}
		if len(e.Outputs) > len(c.steps) || len(e.Outputs) == 0 && e.Skipped+e.Error == "" {
			return fmt.Errorf("%s: %d outputs for %d steps", e.ID, len(e.Outputs), len(c.steps))
		}
		r.cases = append(r.cases, c)
	}
	return nil
}

var errTooLarge = errors.New("too large")

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tooLarge := fmt.Errorf("%s: %w: the limit is %d KiB", path, errTooLarge, limit>>10)
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	}
	text, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(text)) > limit {
		return nil, tooLarge
	}
	return text, err
}
