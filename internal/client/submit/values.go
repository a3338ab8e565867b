package submit

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func always(value string) func(string) (string, error) {
	return func(string) (string, error) { return value, nil }
}

func nonEmpty(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

func parseInteger(text string, least, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("write a whole number from %d to %d", least, most)
	}
	return n, nil
}

func integer(least, most int) func(string) (string, error) {
	return func(text string) (string, error) {
		n, err := parseInteger(text, least, most)
		return strconv.Itoa(n), err
	}
}

func boolean(text string) (string, error) {
	switch strings.ToLower(text) {
	case "y", "yes", "t", "true", "1":
		return "True", nil
	case "n", "no", "f", "false", "0":
		return "False", nil
	}
	return "", errors.New("write y or n")
}

func madeOf(text, letters string) bool { return text != "" && strings.Trim(text, letters) == "" }

func joinPath(text string) (string, error) {
	text = strings.ToLower(text)
	switch text {
	case "oe", "eo", "n":
		return text, nil
	case "y", "yes":
		return "oe", nil
	case "no":
		return "n", nil
	}
	return "", errors.New("write oe to have both streams in the output file, eo for the error file, or n")
}

func keepFiles(text string) (string, error) {
	text = strings.ToLower(text)
	switch strings.Replace(text, "d", "", 1) {
	case "o", "e", "oe", "eo":
		return text, nil
	}
	if text == "n" || text == "d" {
		return "n", nil
	}
	return "", errors.New("write o, e, oe or n, with d added to write straight to the files of -o and -e")
}

func removeFiles(text string) (string, error) {
	text = strings.ToLower(text)
	switch text {
	case "o", "e", "oe", "eo":
		return text, nil
	}
	return "", errors.New("write o, e or oe for the files to remove after a job that succeeds")
}

func mailPoints(text string) (string, error) {
	text = strings.ToLower(strings.ReplaceAll(text, ",", ""))
	// PBS Pro's j asks for mail about each element of an array, which is always sent.
	if points := strings.ReplaceAll(text, "j", ""); madeOf(points, "abef") || text == "n" || text == "p" {
		return points, nil
	}
	return "", errors.New("write any of a (abort), b (begin), e (end) and f (failure), or else n or p alone")
}

func holdTypes(text string) (string, error) {
	if _, ok := pbs.ParseHolds(text); ok {
		return text, nil
	}
	return "", errors.New("write any of u, o and s, or n for no hold")
}

func checkpoint(text string) (string, error) {
	for item := range strings.SplitSeq(text, ",") {
		switch name, _, _ := strings.Cut(item, "="); strings.TrimSpace(name) {
		case "n", "c", "s", "u", "w", "none", "shutdown", "periodic", "enabled", "interval", "depth", "dir":
		default:
			return "", errors.New("write none, or any of enabled, shutdown, periodic, interval=MINUTES, depth=N and dir=PATH")
		}
	}
	return text, nil
}

// nameList checks "name[@host],...".
func nameList(text string) (string, error) {
	var names []string
	for name := range strings.SplitSeq(text, ",") {
		name = strings.TrimSpace(name)
		if strings.ContainsFunc(name, unicode.IsSpace) || strings.HasPrefix(name, "-") || strings.HasPrefix(name, "@") {
			return "", errors.New("write NAME or NAME@HOST, with commas between several")
		} else if name != "" {
			names = append(names, name)
		}
	}
	return nonEmpty(strings.Join(names, ","))
}

func unfitForName(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

func jobName(text string) (string, error) {
	// PSI/J writes -N="name".
	text = strings.TrimPrefix(text, "=")
	switch {
	case strings.ContainsFunc(text, unfitForName):
		return "", errors.New("a job name cannot hold blanks; write _ instead")
	case len(text) > pbs.MaxNameBytes:
		return "", fmt.Errorf("a job name has at most %d bytes", pbs.MaxNameBytes)
	}
	return nonEmpty(text)
}

// FitName makes a job name of any text, such as a file name.
func FitName(file string) string {
	name := strings.Map(func(r rune) rune {
		if unfitForName(r) || r == utf8.RuneError {
			return '_'
		}
		return r
	}, file)
	return strings.ToValidUTF8(name[:min(len(name), pbs.MaxNameBytes)], "")
}
