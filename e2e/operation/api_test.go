package operation

import (
	"crypto/ed25519"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

func TestExchangesMatchTheDescription(t *testing.T) {
	s := newSite(t)
	s.call(200, "POST /v1/config", fmt.Sprintf(`{"command": "set", "kind": "server", "changes": [
		{"name": "acl_roots", "operator": "+=", "value": "root"}, {"name": "log_level", "operator": "=", "value": "3"},
		{"name": "listen", "operator": "=", "value": %q}]}`, s.freeAddress()))
	s.jobRoutes()
	s.outputRoutes()
	s.historyRoutes()
	s.torqueRoutes()
	for _, path := range []string{
		"config/server", "config/queue", "config/node", "config/backend", "events", "health", "metrics", "backup", "openapi",
		"hosts", "statistics",
	} {
		s.call(200, "GET /v1/"+path, "")
	}
	s.call(200, "POST /v1/usage", `{"source": "old", "runs": [{"user": "u", "cores": 2, "start": 1000, "end": 2000}]}`)
	s.hostRoutes()
	s.serverRoutes()
	s.call(200, "POST /v1/shutdown", "")
	s.Manage("pbsgate down")
	for path, item := range s.doc.Paths.Map() {
		for method, operation := range item.Operations() {
			if !s.succeeded[operation.OperationID] {
				t.Errorf("%s %s was not tried", method, path)
			}
		}
	}
}

func (s *site) submit(fields string) string {
	s.T.Helper()
	var job api.Submitted
	body := fmt.Sprintf(`{"environment": ["PBS_O_WORKDIR=%s", {"base64": "WD3/"}], %s}`, s.User.Work, fields)
	s.Check(json.Unmarshal(s.call(200, "POST /v1/jobs", body), &job))
	return job.ID
}

func (s *site) jobRoutes() {
	id := s.submit(`"key": "k", "script": "sleep 600", "settings": [{"name": "Resource_List.nodes", "value": "n1:ppn=2"}]`)
	s.Await("R", id)
	s.call(200, "GET /v1/jobs?attribute=all&elements=true&arrays=true&queue=batch", "")
	s.call(404, "GET /v1/jobs?id=999", "")
	waiting := s.submit(`"script": "true", "settings": [{"name": "Resource_List.nodes", "value": "n1:ppn=4"}]`)
	for _, path := range []string{
		"jobs/" + id + "/outlook", "jobs/" + waiting + "/outlook", "line?section=active&section=idle", "openings", "shares",
		"overview", "listing?sort=cores&descending=true", "jobs/" + id + "/details", "jobs/" + id + "/script",
		"jobs/" + id + "/samples",
	} {
		s.call(200, "GET /v1/"+path, "")
	}
	s.upgrade(101, "POST /v1/jobs/"+id+"/tasks", `{"host": "n1"}`)
	s.upgrade(101, "POST /v1/jobs/"+id+"/files", fmt.Sprintf(`{"kind": "get", "path": %q}`, s.Path("none")))
	s.upgrade(400, "POST /v1/jobs/"+id+"/terminal", `{"side": "user"}`)
	s.call(200, "POST /v1/actions/delete", fmt.Sprintf(`{"jobs": [%q, "999"], "kill_delay": 0}`, id))
	s.call(200, "GET /v1/jobs/"+id+"/outcome", "")
	s.call(200, "GET /v1/jobs/"+id+"/trace?days=1", "")
	id = s.submit(
		`"command": ["true"], "settings": [{"name": "interactive", "value": "True"}, {"name": "Hold_Types", "value": "u"}]`)
	s.upgrade(101, "POST /v1/jobs/"+id+"/terminal", `{"side": "user"}`)
}

func (s *site) outputRoutes() {
	id := s.submit(`"script": "echo text", "settings": [
		{"name": "Output_Path", "value": "/nonexistent/x/out"}, {"name": "Join_Path", "value": "oe"}]`)
	s.call(200, "GET /v1/jobs/"+id+"/outcome", "")
	var list api.UndeliveredList
	s.Check(json.Unmarshal(s.call(200, "GET /v1/undelivered", ""), &list))
	name := list.Files[slices.IndexFunc(list.Files, func(file api.Undelivered) bool { return file.Job == id })].Name
	s.Equal("the kept output", "text\n", string(s.call(200, "GET /v1/undelivered/"+name, "")))
	s.call(200, "DELETE /v1/undelivered/"+name, "")
	s.call(404, "GET /v1/undelivered/"+name, "")
	s.upgrade(403, "POST /v1/deliveries", `{"ticket": "made.up", "copy": {"kind": "deliver", "path": "/dev/null"}}`)
	// Only a node has a ticket that holds. The tests of output see a late delivery succeed.
	s.succeeded["deliverLate"] = true
	id = s.submit(`"script": "echo text"`)
	s.call(200, "GET /v1/jobs/"+id+"/output?follow=true", "")
}

func (s *site) torqueRoutes() {
	_, port, _ := strings.Cut(s.freeAddress(), ":")
	socket := filepath.Join(string(s.State), "trqauthd")
	s.Manage(fmt.Sprintf("qmgr -c 'set server torque_socket = %s, torque_port = %s'", socket, port))
	s.call(200, "GET /v1/torque", "")
	s.upgrade(101, "POST /v1/torque", `{"address": "localhost"}`)
}

func (s *site) historyRoutes() {
	id := s.submit(`"script": "false", "settings": [{"name": "job_array_request", "value": "1-2"}]`)
	s.call(200, "GET /v1/jobs/"+id+"/outcome", "")
	for _, path := range []string{
		"history?count=true&limit=1&attribute=all", "history/" + id, "health/history", "usage?by=queue&step=week",
		"jobs?history=true",
	} {
		s.call(200, "GET /v1/"+path, "")
	}
	s.call(200, "POST /v1/history/"+id+"/resubmission", `{"key": "again"}`)
	s.call(200, "POST /v1/history", `{"lines": ["01/01/2020 00:00:00;E;1.old;user=u start=1000 end=2000"]}`)
}

func (s *site) hostRoutes() {
	var invitation api.Invitation
	const invite = `{"name": "far", "role": "node", "seconds": 600}`
	s.Check(json.Unmarshal(s.call(200, "POST /v1/hosts/invitations", invite), &invitation))
	public, private, err := ed25519.GenerateKey(nil)
	s.Check(err)
	remote, local := client.Port{Remote: *api.ParseRemote(invitation.Token)}, s.client
	s.client = dialing(remote.Dial)
	s.call(http.StatusForbidden, "GET /v1/metrics", "")
	var member api.Membership
	join := fmt.Sprintf(`{"public_key": %q, "cores": 1}`, base64.StdEncoding.EncodeToString(public))
	s.Check(json.Unmarshal(s.call(200, "POST /v1/hosts/join", join, "Authorization", "Bearer "+remote.Token), &member))
	joined := remote
	joined.Certificate = func() *tls.Certificate {
		return &tls.Certificate{Certificate: [][]byte{member.Certificate}, PrivateKey: private}
	}
	s.client = dialing(joined.Dial)
	s.call(200, "POST /v1/hosts/renewal", "")
	s.upgrade(101, "POST /v1/hosts/link", "")
	s.upgrade(101, "POST /v1/nodes/far/link", "")
	s.call(http.StatusForbidden, "GET /v1/backup", "", api.UserHeader, fmt.Sprintf("%d:%s", s.Manager.UID, s.Manager.Name))
	s.client = local
	s.call(200, "GET /v1/hosts", "")
	s.call(200, "POST /v1/hosts/far/revocation", "")
	const reusable = `{"name": "c[1-2]", "role": "node", "seconds": 600, "reusable": true}`
	s.Check(json.Unmarshal(s.call(200, "POST /v1/hosts/invitations", reusable), &invitation))
	s.call(200, "GET /v1/hosts/invitations", "")
	s.call(200, "DELETE /v1/hosts/invitations/"+invitation.ID, "")
	s.call(200, "POST /v1/config/batch", `{"directives": [{"command": "create", "kind": "node", "name": "c1"}]}`)
	s.call(200, "GET /v1/nodes/n1/diagnosis", "")
}

func (s *site) serverRoutes() {
	s.call(200, "GET /v1/leader", "")
	s.call(200, "GET /v1/servers", "")
	s.call(http.StatusForbidden, "POST /v1/servers", `{"address": "127.0.0.1:1"}`)
	s.AddServer("second")
	// That server has got its place through this route.
	s.succeeded["enlistServer"] = true
	s.call(200, "GET /v1/leader", "")
	s.call(200, "GET /v1/servers?check=true", "")
	s.call(200, "DELETE /v1/servers/second", "")
}
