// Package site reads what a site keeps in a node's mom_priv folder, and runs its health check.
package site

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/momconfig"
)

// Config is mom_priv/config.
type Config = momconfig.Config

// Path returns the place of a file of the site's under a state folder.
func Path(stateDir, name string) string { return filepath.Join(stateDir, "mom_priv", name) }

// Load reads the configuration, if there is one. It also returns a remark for each line that has no effect.
func Load(stateDir string) (c Config, remarks []string, err error) {
	c = Config{
		CheckInterval: 1, UpdateTime: 45 * time.Second, CheckTimeout: time.Minute,
		PrologueTimeout: 5 * time.Minute, SpoolLimit: 4 << 30,
	}
	path := Path(stateDir, "config")
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, nil, err
	}
	for i, line := range strings.Split(string(text.Clean(content)), "\n") {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		value := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line), fields[0]))
		if err := c.Set(strings.ToLower(fields[0]), value); errors.Is(err, momconfig.ErrNoEffect) {
			remarks = append(remarks, fmt.Sprintf("%s:%d: %.80s %v", path, i+1, fields[0], err))
		} else if err != nil {
			return c, nil, fmt.Errorf("%s:%d: %s %.80q: %w", path, i+1, fields[0], value, err)
		}
	}
	if c.CheckScript != "" && !filepath.IsAbs(c.CheckScript) {
		c.CheckScript = Path(stateDir, c.CheckScript)
	}
	return c, remarks, nil
}

// Vet fails unless the script is safe to run with the daemon's rights. A missing one gives [fs.ErrNotExist].
func Vet(script string) error {
	info, err := os.Stat(script)
	if err != nil {
		return err
	}
	owner, mode := int(info.Sys().(*syscall.Stat_t).Uid), info.Mode()
	if (owner != 0 && owner != os.Geteuid()) || !mode.IsRegular() || mode&0o500 != 0o500 || mode&0o022 != 0 {
		return fmt.Errorf("%s must be an executable file that root or the daemon's user owns, and nobody else can write",
			script)
	}
	return nil
}

// Environment returns what every script of the site's gets, by which it finds the commands and the cluster.
func Environment(stateDir, shims string) []string {
	path := shims + ":" + home.DefaultPath + ":/usr/local/sbin:/usr/sbin:/sbin"
	// NHC sets a PATH of its own, but takes PBSNODES.
	return []string{home.Variable + "=" + stateDir, "PATH=" + path, "PBSNODES=" + filepath.Join(shims, "pbsnodes")}
}
