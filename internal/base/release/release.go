// Package release says which build of pbsgate a program is.
package release

import (
	"regexp"
	"runtime/debug"
)

// Version returns this program's version.
func Version() string {
	if info, known := debug.ReadBuildInfo(); known && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Heard returns what another host gives as its version, or nothing unless that is one short word.
func Heard(version string) string {
	if fits, _ := regexp.MatchString(`^[\w.+~()-]{1,80}$`, version); fits {
		return version
	}
	return ""
}
