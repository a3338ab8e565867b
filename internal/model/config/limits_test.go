package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/qmgr"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
)

// siteOf applies a qmgr script, and returns the configuration as it is loaded again.
func siteOf(script string) (*config.Config, error) {
	c := &config.Config{}
	for s, err := range qmgr.Parse("create queue fast queue_type=Execution\n" + script) {
		d := &api.Directive{Command: api.Command(s.Verb), Kind: s.Kind, Changes: s.Changes}
		if len(s.Names) > 0 {
			d.Name = s.Names[0].Object
		}
		if err == nil {
			c, _, err = c.Apply(d, config.Owner, 1)
		}
		if err != nil {
			return nil, err
		}
	}
	return config.Restore(c.Save())
}

func TestTheMostParticularLimitHolds(t *testing.T) {
	const none = quota.Unlimited
	ann := backends.Credentials{User: "ann", Group: "staff", Queue: "fast", QOS: "high"}
	for _, tt := range []struct {
		script     string
		soft, hard int64
	}{
		{"create user DEFAULT limit.cores=8, soft_limit.cores=4", 4, 8},
		{"create user DEFAULT limit.cores=8, soft_limit.cores=4; create user ann limit.cores=64", 64, 64},
		{"create user DEFAULT limit.cores=8; create user ann soft_limit.cores=2", 2, 8},
		{"create user DEFAULT limit.cores=8; create user ann limit.cores=unlimited", none, none},
		{"create user DEFAULT limit.cores=8; create user bob limit.cores=2", 8, 8},
		{"create user ann limit.cores=64; create group staff limit.cores=16", 16, 16},
		{"create account DEFAULT limit.cores=1", none, none},
		{"set server limit.cores.queue=8; set queue fast limit.cores=32", 32, 32},
		{"set queue fast limit.cores.user=8, limit.cores.user.ann=50", 50, 50},
		{"set queue fast LIMIT.Cores.User.DEFAULT=8; unset queue fast limit.cores.user", none, none},
		{"create user ann limit.cores=2; create qos high override_limit.cores=64", 64, 64},
		{"create user ann limit.cores=2; set server limit.cores=9; create qos high exempt_from=user", 9, 9},
		{"set server limit.cores=9; create qos high exempt_from=server", none, none},
		{"create qos DEFAULT limit.cores.group=0", 0, 0},
	} {
		c, err := siteOf(tt.script)
		if err != nil {
			t.Fatalf("%s: %v", tt.script, err)
		}
		ledger := quota.NewLedger()
		ledger.SetRules(c.Limits())
		room := ledger.Room(ann, nil)
		if soft, hard := room.Soft[quota.Cores], room.Hard[quota.Cores]; soft != tt.soft || hard != tt.hard {
			t.Errorf("%s: got %d and %d, want %d and %d", tt.script, soft, hard, tt.soft, tt.hard)
		}
	}
}

func TestBadPolicyIsRefused(t *testing.T) {
	for _, script := range []string{
		"set server limit=4", "set server limit.procs=4", "set server limit.cores=-1", "set server limit.cores.host=4",
		"set server limit.memory=lots", "set server limit.cores+=1", "create qos q override_limit.cores.user=1",
		"create user ann override_limit.cores=1", "create qos q default_qos=q", "set user nobody Priority=1",
		"create reservation r days=Funday", "create reservation r opens=8", "create reservation r opens=24:00",
		"create reservation r days=Mon, closes=170:00", "create reservation r time_zone=Mars/Olympus",
	} {
		if _, err := siteOf(script); err == nil {
			t.Errorf("%q was taken", script)
		}
	}
}

func TestAJobsPartiesDecideItsQOS(t *testing.T) {
	c, err := siteOf(`create qos low; create qos high; create qos geo; set queue fast default_qos=low
		create user DEFAULT allowed_qos=high; create user ann default_qos=geo, allowed_qos=geo`)
	if err != nil {
		t.Fatal(err)
	}
	for user, want := range map[string]string{"ann": "geo of geo geo low", "bob": "low of high low"} {
		fallback, allowed := c.QOSAccess(backends.Credentials{User: user, Queue: "fast"})
		if got := fallback + " of " + strings.Join(allowed, " "); got != want {
			t.Errorf("%s has %s, want %s", user, got, want)
		}
	}
}

func TestAQueuesOwnNodes(t *testing.T) {
	for script, want := range map[string]backends.Treatment{
		`hostlist="n1,n2.lab"`:               {Hosts: map[string]bool{"n1": true, "n2": true}},
		"hostlist=gone":                      {Hosts: map[string]bool{}},
		"acl_hosts=n1+n3":                    {Hosts: map[string]bool{"n1": true, "n3.lab": true}},
		"acl_hosts=n1, acl_host_enable=True": {},
		"acl_hosts=login":                    {},
		"features_required=ib, resources_default.neednodes=1:fat": {Features: []string{"ib", "fat"}},
	} {
		c, err := siteOf("create node n1; create node n2; create node n3.lab; set queue fast " + script)
		if err != nil {
			t.Fatal(err)
		}
		got := c.Policy().Treatments[backends.Party{Kind: backends.Queue, Name: "fast"}]
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", script, diff)
		}
	}
}

func TestStandingReservationsChooseNodesApart(t *testing.T) {
	c, err := siteOf(`create node n1 properties=fat; create node n2 properties=fat; create node n3
		create node n4 properties=fat
		create reservation a days=all, properties=fat, node_count=1
		create reservation b days=friday, opens=18:00, closes=06:00, properties=fat, node_count=1
		create reservation c days=all, properties=none
		create reservation d days=all, hosts=n4`)
	if err != nil {
		t.Fatal(err)
	}
	all := c.Policy().Reservations
	if len(all) != 3 || all[0].Hosts[0] != "n2" || all[1].Hosts[0] != "n1" || all[1].Repeat.Closes != 30*time.Hour {
		t.Errorf("got %+v", all)
	}
}
