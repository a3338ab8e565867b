package config

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// A nodes file saved on Windows is the same file, and a refusal names one of its lines.
func FuzzNodesFile(f *testing.F) {
	for _, seed := range []string{
		"n1 np=4 fast # c\nn2:ts np = 2 \\\n gpus=1 note=\"a b\"\n", "n1\nn1", "n1 \"", "n1 num_node_boards=2 np=0",
		"n1 np=x \\",
	} {
		f.Add(seed)
	}
	place := regexp.MustCompile(`^nodes:(\d+): `)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, "\r\ufeff") || !utf8.ValidString(text) {
			t.Skip("not a plain Unix file")
		}
		nodes, _, err := ParseNodesFile("nodes", []byte(text))
		if err != nil {
			found := place.FindStringSubmatch(err.Error())
			if found == nil {
				t.Fatalf("%q names no line", err)
			}
			if line, _ := strconv.Atoi(found[1]); line < 1 || line > strings.Count(text, "\n")+1 {
				t.Errorf("%q is outside the file", err)
			}
		}
		for _, n := range nodes {
			if err := CheckHostName("node", n.Name); err != nil {
				t.Error(err)
			}
		}
		again, _, againErr := ParseNodesFile("nodes", []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")))
		if (err == nil) != (againErr == nil) || !reflect.DeepEqual(nodes, again) {
			t.Errorf("%+v (%v), but with CRLF %+v (%v)", nodes, err, again, againErr)
		}
	})
}
