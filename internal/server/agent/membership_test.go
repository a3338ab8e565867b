package agent

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func loadSample(t *testing.T, name string, edit func([]byte) []byte) (*Membership, error) {
	t.Helper()
	dir := home.Dir(t.TempDir())
	data, err := os.ReadFile("testdata/" + name)
	testbed.Check(t, err)
	testbed.Check(t, dir.Create())
	testbed.Check(t, os.WriteFile(dir.Membership(), edit(data), 0o600))
	return Load(dir)
}

// The samples must never be written anew: every later release has to read them as they are. Their key opens nothing.
func TestEachFormatStaysReadable(t *testing.T) {
	for name, servers := range map[string]string{
		"membership1.json": "head:15010", "membership2.json": "head:15010,head2:15010,head3:15010",
	} {
		m, err := loadSample(t, name, bytes.Clone)
		testbed.Check(t, err)
		testbed.Equal(t, name, []string{"c1", "node", servers}, []string{m.Name, string(m.Role), m.Server})
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	_, err := loadSample(t, "membership2.json", func(data []byte) []byte {
		return bytes.Replace(data, []byte(`"version": 2`), []byte(`"version": 3`), 1)
	})
	if err == nil || !strings.Contains(err.Error(), "has format 3") {
		t.Errorf("got %v, want a refusal of the format", err)
	}
}
