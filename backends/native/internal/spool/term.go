package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/home"
)

func (s Spool) termFile() string { return filepath.Join(string(s), "term") }

// Term returns that of the latest leader that the node has obeyed, or zero.
func (s Spool) Term() (uint64, error) {
	text, err := os.ReadFile(s.termFile())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	term, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is damaged (%.20q is not a term); remove it, and the leader will give its own",
			s.termFile(), text)
	}
	return term, nil
}

// SetTerm returns once the term is on disk.
func (s Spool) SetTerm(term uint64) error {
	return home.ReplaceFile(s.termFile(), fmt.Appendf(nil, "%d\n", term), 0o644)
}
