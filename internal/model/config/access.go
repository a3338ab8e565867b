package config

import (
	"strings"
)

// Admits reports whether an access list lets in name at host. An entry is "name" or "name@host"; the host may start
// with "*", and a leading "-" shuts out. The first entry that matches decides.
func Admits(list []string, name, host string) bool {
	for _, entry := range list {
		entry, denies := strings.CutPrefix(strings.TrimPrefix(entry, "+"), "-")
		who, where, located := strings.Cut(entry, "@")
		if (who == name || who == "*" || entry == "") && (!located || hostMatches(where, host)) {
			return !denies
		}
	}
	return false
}

// AdmitsHost is [Admits] for a list of hosts.
func AdmitsHost(list []string, host string) bool {
	for _, entry := range list {
		if pattern, denies := strings.CutPrefix(strings.TrimPrefix(entry, "+"), "-"); hostMatches(pattern, host) {
			return !denies
		}
	}
	return false
}

// hostMatches lets a short host name match its long form, since a host may know itself by either.
func hostMatches(pattern, host string) bool {
	pattern, host = strings.ToLower(pattern), strings.ToLower(host)
	if suffix, wild := strings.CutPrefix(pattern, "*"); wild {
		return strings.HasSuffix(host, suffix)
	}
	return pattern == host || strings.HasPrefix(host, pattern+".") ||
		(!strings.Contains(host, ".") && strings.HasPrefix(pattern, host+"."))
}
