package outbox

import (
	"cmp"
	"context"
	"fmt"
	"mime"
	"os/exec"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	defaultSendmail = "/usr/sbin/sendmail"
	defaultSender   = "adm"
	defaultSubject  = "PBS JOB %i"
	sendTimeout     = 30 * time.Second
)

// MailEvent is what a mail is about. Its value is Torque's wording.
type MailEvent string

// The events.
const (
	Begun       MailEvent = "Begun execution"
	Ended       MailEvent = "Execution terminated"
	Aborted     MailEvent = "Aborted by PBS Server"
	Deleted     MailEvent = "job deleted"
	Preempted   MailEvent = "Preempted"
	FileTrouble MailEvent = "Post job file processing error"
)

func wanted(server *config.Server, event MailEvent, job *pbs.Job) bool {
	points := cmp.Or(job.MailPoints, "a")
	has := func(letter string) bool { return strings.Contains(points, letter) }
	switch {
	case has("p") || server.MailDomain == "never":
		return false
	case event == Begun:
		return has("b")
	case event == Ended:
		return has("e") || (has("f") && *job.ExitStatus != 0)
	}
	return has("a") || !server.NoMailForce.Value
}

// ComposeMail returns the command that sends a mail and the text to give it, or nothing if no mail is due.
func ComposeMail(server *config.Server, event MailEvent, job *pbs.Job, details string) (command []string, text string) {
	if !wanted(server, event, job) {
		return nil, ""
	}
	var recipients []string
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
	for address := range strings.FieldsFuncSeq(cmp.Or(job.MailUsers, job.Owner), isSeparator) {
		if !strings.Contains(address, "@") {
			address += "@" + cmp.Or(server.MailDomain, job.SubmitHost)
		}
		if strings.IndexAny(address, "-|/") != 0 {
			recipients = append(recipients, address)
		}
	}
	if recipients == nil {
		return nil, ""
	}
	body := "PBS Job Id: %i\nJob Name:   %j\nExec host:  %h\n%m\n%d"
	if job.ExecHost() == "" {
		body = strings.Replace(body, "Exec host:  %h\n", "", 1)
	}
	fill := strings.NewReplacer("%%", "%", `\n`, "\n", `\t`, "\t",
		"%i", job.FullID(), "%j", job.DisplayName(), "%h", job.ExecHost(),
		"%m", string(event), "%r", string(event), "%d", details,
		"%o", job.Owner+"@"+job.SubmitHost, "%q", job.Queue, "%w", job.WorkDir).Replace
	// Encoding the subject also keeps a line break in it from starting a header.
	subject := mime.QEncoding.Encode("utf-8", fill(cmp.Or(server.MailSubject, defaultSubject)))
	body = padLoneDots(strings.TrimRight(fill(cmp.Or(server.MailBody, body)), "\n")) + "\n"
	command = []string{cmp.Or(server.Sendmail, defaultSendmail), "-f", cmp.Or(server.MailFrom, defaultSender)}
	text = fmt.Sprintf("To: %s\nSubject: %s\nPrecedence: bulk\n\n%s", strings.Join(recipients, ","), subject, body)
	return append(command, recipients...), text
}

// padLoneDots keeps a line of one dot from ending the message early.
func padLoneDots(body string) string {
	lines := strings.Split(body, "\n")
	for i, line := range lines {
		if strings.TrimSuffix(line, "\r") == "." {
			lines[i] = ". "
		}
	}
	return strings.Join(lines, "\n")
}

// runSendmail runs what [ComposeMail] returned.
func runSendmail(ctx context.Context, command []string, text string) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.WaitDelay = strings.NewReader(text), time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command[0], err, strings.TrimSpace(string(output)))
	}
	return nil
}
