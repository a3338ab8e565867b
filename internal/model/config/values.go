package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/pbsgate/pbsgate/translate"
)

// canonical checks a value and returns its stored spelling.
type canonical func(string) (string, error)

func anyText(value string) (string, error) { return value, nil }

func noControls(value string) (string, error) {
	if strings.ContainsFunc(value, unicode.IsControl) {
		return "", errors.New("it must not hold control characters")
	}
	return value, nil
}

func oneWord(value string) (string, error) {
	if strings.ContainsFunc(value, unicode.IsSpace) {
		return "", errors.New("it must not hold blanks")
	}
	return noControls(value)
}

// choice takes any of the allowed values, in any case, or the start of one.
func choice(allowed ...string) canonical {
	return func(value string) (string, error) {
		for _, candidate := range allowed {
			if strings.HasPrefix(strings.ToLower(candidate), strings.ToLower(value)) {
				return candidate, nil
			}
		}
		return "", fmt.Errorf("give one of %s", strings.Join(allowed, ", "))
	}
}

func userAtHost(value string) (string, error) {
	if user, host, _ := strings.Cut(value, "@"); user == "" || host == "" {
		return "", errors.New("write user@host")
	}
	return oneWord(value)
}

func absolutePath(value string) (string, error) {
	if !filepath.IsAbs(value) {
		return "", errors.New("give an absolute path")
	}
	return noControls(value)
}

func size(value string) (string, error) {
	return translate.Canonical(translate.Resource{Name: "mem", Value: value})
}

func hostAndPort(value string) (string, error) {
	host, port, err := net.SplitHostPort(value)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" ||
		net.ParseIP(host).IsUnspecified() {
		return "", errors.New("write HOST:PORT, with a name or address by which the other hosts reach this host")
	}
	return value, nil
}

func fixedAddress(value string) (string, error) {
	host, port, err := net.SplitHostPort(value)
	if n, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || n == 0 || host == "" {
		return "", errors.New("write HOST:PORT, such as 127.0.0.1:9615, or 0.0.0.0:9615 for every address")
	}
	return oneWord(value)
}

func serviceURL(value string) (string, error) {
	if strings.HasPrefix(value, "/") {
		value = "unix://" + value
	}
	u, err := url.Parse(value)
	switch {
	case err == nil && u.User != nil:
		return "", errors.New("every user can read the URL, so it must not hold a password")
	case err == nil && u.Scheme == "unix" && u.Host == "" && u.Path != "",
		err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "":
		return value, nil
	}
	return "", errors.New("write http://HOST:PORT, https://HOST:PORT or unix:///PATH")
}

func apiVersion(value string) (string, error) {
	n, err := strconv.Atoi(strings.TrimPrefix(value, "v0.0."))
	if err != nil || n < 38 || n == 39 || n > 45 {
		return "", errors.New("give v0.0.38, or one of v0.0.40 to v0.0.45")
	}
	return fmt.Sprintf("v0.0.%d", n), nil
}

func pair(value string) (string, error) {
	if from, _, paired := strings.Cut(value, ":"); from == "" || !paired {
		return "", errors.New("write FROM:TO")
	}
	return oneWord(value)
}

func resourcePair(value string) (string, error) {
	_, target, _ := strings.Cut(value, ":")
	if err := translate.CheckSlurmTarget(target); err != nil {
		return "", err
	}
	return pair(value)
}

func walltime(value string) (string, error) {
	return translate.Canonical(translate.Resource{Name: "walltime", Value: value})
}

// durationOf reads what walltime has checked. It is zero for an empty text.
func durationOf(value string) time.Duration {
	seconds, _ := translate.Amount("walltime", value)
	return time.Duration(seconds) * time.Second
}
