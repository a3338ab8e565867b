package outbox

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func job(points, users string, exitStatus int) *pbs.Job {
	return &pbs.Job{
		ID: pbs.ID{Seq: 7, Index: pbs.Plain}, Suffix: "head", Owner: "ann", SubmitHost: "login", ExitStatus: &exitStatus,
		Settings: pbs.Settings{Name: "sim", MailPoints: points, MailUsers: users},
	}
}

func TestWhichEventsAreMailed(t *testing.T) {
	unforced := config.Server{NoMailForce: config.Optional[bool]{Value: true, IsSet: true}}
	for _, tt := range []struct {
		name   string
		server config.Server
		job    *pbs.Job
		want   []MailEvent
	}{
		{"by default, only what the server did", config.Server{}, job("", "", 0), []MailEvent{Aborted, Deleted}},
		{"be", unforced, job("be", "", 0), []MailEvent{Begun, Ended}},
		{"f after success", unforced, job("f", "", 0), nil},
		{"f after failure", unforced, job("f", "", 3), []MailEvent{Ended}},
		{"p silences all", config.Server{}, job("p", "", 3), nil},
		{"so does mail_domain", config.Server{MailDomain: "never"}, job("abe", "", 3), nil},
	} {
		var got []MailEvent
		for _, event := range []MailEvent{Begun, Ended, Aborted, Deleted} {
			if command, _ := ComposeMail(&tt.server, event, tt.job, ""); command != nil {
				got = append(got, event)
			}
		}
		testbed.Equal(t, tt.name, tt.want, got)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	command, text := ComposeMail(&config.Server{MailSubject: "%d"}, Deleted, job("", "bo -oQ/x,cy@example.org |sh", 0),
		"a\n.\n.\nb")
	testbed.Equal(t, "the command", []string{defaultSendmail, "-f", "adm", "bo@login", "cy@example.org"}, command)
	want := "To: bo@login,cy@example.org\nSubject: =?utf-8?q?a=0A.=0A.=0Ab?=\nPrecedence: bulk\n\n" +
		"PBS Job Id: 7.head\nJob Name:   sim\njob deleted\na\n. \n. \nb\n"
	testbed.Equal(t, "the text", want, text)
}

func TestSendReportsWhatTheProgramSaid(t *testing.T) {
	err := runSendmail(t.Context(), []string{"/bin/sh", "-c", "cat; exit 3"}, "the text")
	if err == nil || !strings.HasSuffix(err.Error(), "exit status 3: the text") {
		t.Errorf("got %v", err)
	}
}
