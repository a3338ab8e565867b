package slurm

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

// Slurm cannot replace a job's script. So the definitions that a qalter changes travel in the job's comment, as one
// word:
//
//	amend:SEAL:TEXT
//
// TEXT is sh, packed with gzip and base64. An account's coordinator may write the comment too, so the seal is a digest
// of it and the job's secret. The wrapper looks for the word only if its own output is /dev/zero in place of /dev/null.
// It therefore asks Slurm nothing for a job that was never changed, and never starts a changed one without the change.
const amendWord = "amend:"

// amendedOutputs both name the one device. Slurm refuses a new name for a job that has started, and with it the change.
var amendedOutputs = [2]string{"/dev/zero", "/dev/./zero"}

func isAmended(job rest.Job) bool { return slices.Contains(amendedOutputs[:], job.Output) }

func nextAmendedOutput(job rest.Job) string {
	if job.Output == amendedOutputs[0] {
		return amendedOutputs[1]
	}
	return amendedOutputs[0]
}

// secretOf returns what only the server, the job and its owner know.
func secretOf(spec *backends.Spec) string { return jobenv.CookieVariable + "=" + jobenv.Cookie(spec) }

func seal(packed string, spec *backends.Spec) string {
	sum := sha256.Sum256([]byte(packed + secretOf(spec)))
	return fmt.Sprintf("%x", sum[:16])
}

func sealAmendments(text string, spec *backends.Spec) string {
	var zipped bytes.Buffer
	// Writes to memory do not fail.
	w, _ := gzip.NewWriterLevel(&zipped, gzip.BestCompression)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	packed := base64.StdEncoding.EncodeToString(zipped.Bytes())
	return amendWord + seal(packed, spec) + ":" + packed
}

// amendmentsIn returns the word that a comment has, or nothing.
func amendmentsIn(comment string) string {
	_, rest, found := strings.Cut(comment, " "+amendWord)
	if !found {
		return ""
	}
	if end := strings.IndexAny(rest, " ,"); end >= 0 {
		rest = rest[:end]
	}
	return amendWord + rest
}

func openAmendments(comment string, spec *backends.Spec) (string, error) {
	given, packed, _ := strings.Cut(strings.TrimPrefix(amendmentsIn(comment), amendWord), ":")
	if given != seal(packed, spec) {
		return "", errors.New("its comment no longer has the earlier changes")
	}
	r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	return string(text), err
}
