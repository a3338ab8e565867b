package submit

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

// Text in a script's header that is not read only leaves a finding, unless it is plainly about an array, a dependency
// or a list of hosts. The patterns are compiled on use, since few scripts have such text.

// isDecisive reports whether stray words are the rest of such a request, or one that has lost its option.
func isDecisive(stray pbsscript.Remark, options []pbsscript.Option) bool {
	matches := func(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }
	if matches(`(?i)\b(depend|excludenodes|hostlist)[=:]`, stray.Text) {
		return true
	}
	var before pbsscript.Option
	for _, o := range options {
		if o.Position.Line == stray.Position.Line && o.Position.Column < stray.Position.Column {
			before = o
		}
	}
	switch before.Letter {
	case 't', 'J', 'a':
		return matches(`^[-\d,:%\[]`, stray.Text)
	case 'l', 'W':
		moreJobs := matches(`(?i)depend[=:][^=]*$`, before.Value) && matches(`^(\d|\$|(after|before)\w*:|\S+$)`, stray.Text)
		moreHosts := matches(`(?i)(excludenodes|hostlist)[=:][^=]*$`, before.Value) && matches(`^(\S*\d|\S+$)`, stray.Text)
		return moreJobs || moreHosts
	}
	return false
}

// unreadLine is a directive of Moab's in a script that has #PBS lines too.
type unreadLine struct {
	text string
	at   translate.Position
}

// checkUnread refuses a job that lacks the array, the dependency or the hosts which such a line asks for.
func (d *draft) checkUnread() error {
	if len(d.unread) == 0 {
		return nil
	}
	for _, request := range []struct {
		pattern, what string
		given         bool
	}{
		{`^#MSUB(.*\s)?-t`, "an array", d.has(pbs.AttrArrayRequest) || d.has(pbs.AttrProIndexes)},
		{`^#MSUB.*(?i:depend)[=:]`, "a dependency", d.mentions("depend")},
		{`^#MSUB.*(?i:excludenodes)[=:]`, "hosts to avoid", d.mentions("excludenodes")},
		{`^#MSUB.*(?i:hostlist)[=:]`, "hosts", d.mentions("hostlist")},
	} {
		pattern := regexp.MustCompile(request.pattern)
		for _, line := range d.unread {
			words, _, _ := strings.Cut(line.text, " #")
			if request.given || !pattern.MatchString(words) {
				continue
			}
			const form = "%q asks for %s, but qsub does not read that line; submit the script with msub, or write #PBS"
			return errorAt(StatusUsage, line.at, form, text.Shorten(words, maxShownValue), request.what)
		}
	}
	return nil
}

// mentions reports whether the word is asked for by -W, -l or -W x=.
func (d *draft) mentions(word string) bool {
	return slices.ContainsFunc(d.settings, func(s api.Setting) bool {
		return strings.HasSuffix(s.Name, word) ||
			s.Name == pbs.AttrExtensions && strings.Contains(strings.ToLower(string(s.Value)), word)
	})
}
