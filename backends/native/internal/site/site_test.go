package site

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func stateWith(t *testing.T, config string) string {
	t.Helper()
	dir := t.TempDir()
	err := errors.Join(os.Mkdir(Path(dir, ""), 0o755), os.WriteFile(Path(dir, "config"), []byte(config), 0o644))
	testbed.Check(t, err)
	return dir
}

func TestConfigIsReadAsPeopleSaveIt(t *testing.T) {
	dir := stateWith(t, "\ufeff$pbsserver head\r\n# note\r\n $Node_Check_Script\t/usr/sbin/nhc\r\n"+
		"$node_check_interval 5, JobStart # often\r\n$down_on_error True\r\n$prologalarm 20\r\n$Spool_Limit 2GB\r\n")
	got, remarks, err := Load(dir)
	want := Config{
		CheckScript: "/usr/sbin/nhc", CheckInterval: 5, CheckAtStart: true, DownOnError: true,
		UpdateTime: 45 * time.Second, CheckTimeout: time.Minute, PrologueTimeout: 20 * time.Second, SpoolLimit: 2 << 30,
	}
	testbed.Equal(t, "the error", nil, err)
	testbed.Equal(t, "the settings", want, got)
	testbed.Equal(t, "the remarks", []string{Path(dir, "config") + ":1: $pbsserver has no effect"}, remarks)
}

func TestBadValueNamesItsLine(t *testing.T) {
	for line, want := range map[string]string{
		"$prologalarm 0":              `$prologalarm "0": give a number of seconds from 1 to 86400`,
		"$down_on_error maybe":        `$down_on_error "maybe": give true or false`,
		"$node_check_interval 1,soon": `$node_check_interval "1,soon": give N[,jobstart][,jobend], with N from 0 to 100000`,
		"$tmpdir scratch":             `$tmpdir "scratch": give the absolute path of a folder`,
		"$max_load NaN":               `$max_load "NaN": give a load, such as 16.5`,
		"$job_output_file_umask 1022": `$job_output_file_umask "1022": give an octal umask, such as 022`,
		"$node_check_script":          `$node_check_script "": give the path of a script`,
	} {
		dir := stateWith(t, "\n"+line)
		_, _, err := Load(dir)
		testbed.Equal(t, line, Path(dir, "config")+":2: "+want, fmt.Sprint(err))
	}
}

func TestMessageIsOneShortLine(t *testing.T) {
	for output, want := range map[string]string{
		"fine\nERROR later\n":               "",
		"ERROR a\r\nb\n":                    "ERROR a b",
		"ERROR" + strings.Repeat("é", 1000): "ERROR" + strings.Repeat("é", 251),
	} {
		testbed.Equal(t, "the message", want, message(output))
	}
}

func TestLoadKeepsJobsAwayUntilItIsIdeal(t *testing.T) {
	config, _, err := Load(stateWith(t, "$ideal_load 2\n$max_load 4.5\n"))
	testbed.Check(t, err)
	var got []bool
	overloaded := false
	for _, load := range []float64{3, 5, 3, 2, 3} {
		overloaded = config.Overloaded(load, overloaded)
		got = append(got, overloaded)
	}
	testbed.Equal(t, "whether jobs keep away", []bool{false, true, true, false, false}, got)
}
