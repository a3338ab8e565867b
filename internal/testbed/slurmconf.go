package testbed

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

const slurmConf = `ClusterName=testbed
SlurmUser=slurm
SlurmctldHost=head(127.0.0.1)
SlurmctldPort=${CONTROLLER_PORT}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny

AuthType=auth/munge
AuthInfo=socket=${DIR}/munge.sock
AuthAltTypes=auth/jwt
AuthAltParameters=jwt_key=${DIR}/jwt.key

StateSaveLocation=${DIR}/state
SlurmctldPidFile=${DIR}/state/pid
SlurmdSpoolDir=${DIR}/%n
SlurmdPidFile=${DIR}/%n.pid

# The nodes claim more than the machine has, and confine nothing.
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
ReturnToService=2

SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=512
GresTypes=gpu
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
KillWait=5

NodeName=DEFAULT CPUs=4 Sockets=1 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=8192
NodeName=n1 NodeAddr=127.0.0.1 Port=${N1_PORT} Features=fast
NodeName=n2 NodeAddr=127.0.0.1 Port=${N2_PORT} Features=bigmem Gres=gpu:2
PartitionName=short Nodes=n1,n2 MaxTime=4:00:00 Default=YES
PartitionName=long Nodes=n1,n2 MaxTime=7-0
PartitionName=test Nodes=n1,n2 MaxTime=30
PartitionName=gpu Nodes=n2 MaxTime=1-0
`

// expand fills this Slurm's folder and ports into a configuration.
func (s *Slurm) expand(conf string) string {
	ports := map[string]int{
		"CONTROLLER_PORT": controllerPort, "N1_PORT": n1Port, "N2_PORT": n2Port, "DBD_PORT": dbdPort,
		"DATABASE_PORT": databasePort,
	}
	return os.Expand(conf, func(name string) string {
		if name == "DIR" {
			return s.dir
		}
		return strconv.Itoa(s.port + ports[name])
	})
}

// configure learns Slurm's version, and writes its configuration and keys.
func (s *Slurm) configure() {
	s.t.Helper()
	conf := slurmConf
	if s.site.Accounting {
		conf += accountingConf
	}
	if s.site.Plugin != "" {
		conf += "JobSubmitPlugins=lua\n"
		Check(s.t, writeFile(s.path("job_submit.lua"), s.site.Plugin, 0o644))
	}
	if s.site.OffPath {
		Check(s.t, os.Mkdir(s.path("commands"), 0o755))
		Check(s.t, writeFile(filepath.Join(s.User.Home, ".bash_profile"), "PATH=$PATH:"+s.path("commands")+"\n", 0o644))
	}
	Check(s.t, writeFile(s.path("slurm.conf"), s.expand(conf)+s.site.Conf+"\n", 0o644))
	s.Must("sed -i " + shellword.Quote(s.site.Edit) + " slurm.conf")

	_, s.Version, _ = strings.Cut(s.Must("slurmctld -V"), " ")
	// Before 24.05 the plugin cannot be disabled, but the first version of it is idle unless another plugin uses it.
	cgroups := "disabled"
	if s.Version < "24.05" {
		cgroups = "cgroup/v1"
	}
	Check(s.t, writeFile(s.path("cgroup.conf"), "CgroupPlugin="+cgroups+"\n", 0o644))
	// A GPU is a device file to Slurm, so links to harmless ones will do.
	Check(s.t, os.Symlink("/dev/null", s.path("gpu0")))
	Check(s.t, os.Symlink("/dev/zero", s.path("gpu1")))
	Check(s.t, writeFile(s.path("gres.conf"), "NodeName=n2 Name=gpu File="+s.path("gpu[0-1]")+"\n", 0o644))

	slurm, nobody := systemAccount(s.t, "slurm"), systemAccount(s.t, "nobody")
	slurm.mkdir(s.t, s.path("state"))
	nobody.mkdir(s.t, s.path("rest"))
	for _, node := range []string{"n1", "n2"} {
		Check(s.t, os.Mkdir(s.path(node), 0o755))
	}
	Check(s.t, writeFile(s.path("munge.key"), rand.Text()+rand.Text(), 0o600))
	Check(s.t, writeFile(s.JWTKey, rand.Text()+rand.Text(), 0o600))
	Check(s.t, os.Chown(s.JWTKey, slurm.UID, slurm.GID))
}
