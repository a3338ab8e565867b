package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/conformance/internal/report"
)

// output is the flags that say where reports go.
type output struct {
	Format string `enum:"text,json,junit,html" default:"text" help:"The report on stdout: text, json, junit or html."`
	JSON   string `name:"json" placeholder:"FILE" help:"Also write the report as JSON."`
	JUnit  string `name:"junit" placeholder:"FILE" help:"Also write it as JUnit XML."`
	HTML   string `name:"html" placeholder:"FILE" help:"Also write it as one HTML page."`
}

func (o *output) files() map[string]string {
	return map[string]string{"json": o.JSON, "junit": o.JUnit, "html": o.HTML}
}

// check saves a long run whose report would have nowhere to go.
func (o *output) check() (err error) {
	for _, path := range o.files() {
		if path != "" {
			err = errors.Join(err, checkWritable(path))
		}
	}
	return err
}

func checkWritable(path string) error {
	err := unix.Access(path, unix.W_OK)
	if errors.Is(err, unix.ENOENT) {
		err = unix.Access(filepath.Dir(path), unix.W_OK)
	} else if info, _ := os.Stat(path); info != nil && info.IsDir() {
		err = unix.EISDIR
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

func (o *output) write(r *report.Report) (err error) {
	writers := map[string]func(io.Writer) error{
		"text": r.WriteText, "json": r.WriteJSON, "junit": r.WriteJUnit, "html": r.WriteHTML,
	}
	for format, path := range o.files() {
		if path != "" {
			var text bytes.Buffer
			err = errors.Join(err, writers[format](&text), os.WriteFile(path, text.Bytes(), 0o644))
		}
	}
	return errors.Join(err, writers[o.Format](os.Stdout))
}
