package server

import (
	"os"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/server/group"
)

// needsOf returns the paths on its own machine that a leader uses under a configuration.
func needsOf(c *config.Config) []group.Need {
	needs := []group.Need{{Path: c.Server.Sendmail, Use: "sendmail_path"}}
	for _, b := range c.Backends {
		of := " of the backend " + b.Name
		needs = append(needs,
			group.Need{Path: b.JWTKey, Use: config.AttrJWTKey + of, Compared: true},
			group.Need{Path: b.CAFile, Use: config.AttrCAFile + of, Compared: true},
			group.Need{Path: b.TokenFile, Use: config.AttrTokenFile + of},
			group.Need{Path: b.Spool, Use: "the spool folder" + of})
		if socket, isLocal := strings.CutPrefix(b.URL, "unix://"); isLocal {
			needs = append(needs, group.Need{Path: socket, Use: config.AttrURL + of})
		}
	}
	if own, err := os.Executable(); err == nil && len(c.Backends) > 0 {
		needs = append(needs, group.Need{Path: own, Use: "the program that jobs on Slurm are told of"})
	}
	return slices.DeleteFunc(needs, func(n group.Need) bool { return n.Path == "" })
}
