package shims

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client/manual"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/model/qmgr"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// qmgrSession is one run of qmgr.
type qmgrSession struct {
	*call
	given givenOptions
	// scripted is set when the directives come from a file, where an error is hard to find without its line.
	scripted bool
	// active holds, for each kind, the names that a directive without names applies to.
	active map[api.Kind][]qmgr.Name
	status int
	ended  bool
}

func runQmgr(c *call, given givenOptions) int {
	if given.has("z") {
		c.Stderr = io.Discard
	}
	for _, server := range given.operands {
		if err := c.checkServer(server); err != nil {
			return c.Fail(err)
		}
	}
	s := &qmgrSession{call: c, given: given, active: map[api.Kind][]qmgr.Name{}}
	var err error
	switch {
	case given.has("c"):
		s.runScript(strings.Join(given.values('c'), "\n"))
	case cli.IsTerminal(c.Stdin):
		err = s.converse()
	default:
		err = s.runStdin()
	}
	if err != nil {
		c.Errorf("%v", err)
		return statusRefused
	}
	return s.status
}

func (s *qmgrSession) runStdin() error {
	script, err := io.ReadAll(io.LimitReader(s.Stdin, qmgr.MaxScriptBytes+1))
	if err != nil {
		return fmt.Errorf("cannot read the directives: %w", err)
	}
	if len(script) > qmgr.MaxScriptBytes {
		return fmt.Errorf("the script is longer than %d MiB; split it", qmgr.MaxScriptBytes>>20)
	}
	s.scripted = true
	s.runScript(string(text.Clean(script)))
	return nil
}

func (s *qmgrSession) converse() error {
	lines := bufio.NewScanner(s.Stdin)
	typed := ""
	for !s.ended {
		if typed == "" {
			s.Printf("Qmgr: ")
		} else {
			s.Printf("Qmgr< ")
		}
		if err := s.Stdout.Flush(); err != nil {
			return err
		}
		if !lines.Scan() {
			s.Printf("\n")
			break
		}
		typed += lines.Text() + "\n"
		if !strings.HasSuffix(typed, "\\\n") {
			s.runScript(typed)
			typed = ""
		}
	}
	return lines.Err()
}

func (s *qmgrSession) runScript(script string) {
	for statement, err := range qmgr.Parse(script) {
		if s.given.has("e") {
			s.Printf("%s\n", statement.Text)
		}
		switch {
		case err != nil:
			s.Errorf("syntax error: %v", err)
			s.failed(statusRefused)
		case statement.Verb == qmgr.Quit:
			s.ended = true
		case statement.Verb == qmgr.Help:
			text, _ := manual.Help(s.Name)
			s.Printf("%s", text)
		case !s.given.has("n"):
			s.execute(statement)
		}
		if s.ended {
			return
		}
	}
}

func (s *qmgrSession) failed(status int) {
	s.status = cmp.Or(s.status, status)
	s.ended = s.ended || s.given.has("a")
}

// report prints a refusal in Torque's form. An outage ends the session, since every later directive would wait too.
func (s *qmgrSession) report(statement qmgr.Statement, name qmgr.Name, err error) {
	refusal := pbs.AsError(err)
	if refusal.Code == pbs.NoServer {
		s.failed(s.Fail(err))
		s.ended = s.ended || !errors.Is(err, errOtherServer)
		return
	}
	_ = s.Stdout.Flush() // Run reports a failed write.
	fmt.Fprintf(s.Stderr, "qmgr obj=%s svr=%s: %s\n", view.Line(name.Object), cmp.Or(name.Server, "default"),
		view.Line(refusal.Error()))
	if refusal.Hint != "" {
		s.Notef("%s", refusal.Hint)
	}
	if s.scripted {
		s.Notef("line %d: %s", statement.Line, view.Line(statement.Text))
	}
	s.failed(statusRefused)
}

func (s *qmgrSession) execute(statement qmgr.Statement) {
	switch statement.Verb {
	case qmgr.Active:
		s.activate(statement)
	case qmgr.List, qmgr.Show:
		s.display(statement)
	default:
		s.change(statement)
	}
}

// serverNamed returns the server that a name refers to, or nothing for the default one.
func serverNamed(kind api.Kind, name qmgr.Name) string {
	server := name.Server
	if kind == api.Server {
		server = cmp.Or(name.Server, name.Object)
	}
	if server == "default" {
		return ""
	}
	return server
}

func (s *qmgrSession) activate(statement qmgr.Statement) {
	if len(statement.Names) == 0 {
		s.Printf("Active %ss:\n", statement.Kind)
		for _, name := range s.active[statement.Kind] {
			s.Printf("\t%s\n", strings.TrimSuffix(name.Object+"@"+name.Server, "@"))
		}
		return
	}
	// If a name is wrong, what follows must not fall on the objects that were active before.
	delete(s.active, statement.Kind)
	if list, err := s.Client.Objects(s.Ctx, statement.Kind); err != nil {
		s.report(statement, qmgr.Name{}, err)
	} else if _, all := s.pick(statement, list.Objects, statement.Names); all {
		s.active[statement.Kind] = statement.Names
	}
}

func (s *qmgrSession) change(statement qmgr.Statement) {
	names := statement.Names
	if len(names) == 0 {
		names = s.active[statement.Kind]
	}
	if len(names) == 0 && statement.Kind == api.Server {
		names = []qmgr.Name{{}}
	}
	if len(names) == 0 {
		s.report(statement, qmgr.Name{},
			pbs.Refusef(pbs.InvalidRequest, "no %[1]s is named or active; put its name after the word %[1]s", statement.Kind))
	}
	// Names that follow each other at one server go together, since a range may have thousands.
	for len(names) > 0 && !s.ended {
		count := 1
		for count < len(names) && isPlainNode(statement, names[0]) && isPlainNode(statement, names[count]) &&
			names[count].Server == names[0].Server {
			count++
		}
		objects, err := s.targets(statement, names[0])
		if err != nil {
			s.report(statement, names[0], err)
		} else {
			for _, name := range names[1:count] {
				objects = append(objects, name.Object)
			}
			s.apply(statement, objects, names[0].Server)
		}
		names = names[count:]
	}
}

func isPlainNode(statement qmgr.Statement, name qmgr.Name) bool {
	return statement.Kind == api.Node && name.Object != "" && name.Object[0] != ':'
}

func (s *qmgrSession) apply(statement qmgr.Statement, objects []string, server string) {
	directives := make([]api.Directive, len(objects))
	for i, object := range objects {
		directives[i] = api.Directive{
			Command: api.Command(statement.Verb), Kind: statement.Kind, Name: object, Changes: statement.Changes,
		}
	}
	refused := func(object string, err error) { s.report(statement, qmgr.Name{Object: object, Server: server}, err) }
	if statement.Kind == api.Node {
		s.configureNodes(directives, s.given.has("a"), refused)
		return
	}
	for _, d := range directives {
		if s.ended {
			return
		}
		if err := s.configure(&d); err != nil {
			refused(d.Name, err)
		}
	}
}

func (s *qmgrSession) targets(statement qmgr.Statement, name qmgr.Name) ([]string, error) {
	if err := s.checkServer(serverNamed(statement.Kind, name)); err != nil {
		return nil, err
	}
	if statement.Verb == qmgr.Create {
		return []string{name.Object}, nil
	}
	return s.expandName(statement.Kind, name.Object)
}
