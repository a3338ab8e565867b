package hosts

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// threeCards gives a host a /dev of its own, in which harmless devices stand for GPUs, and the driver's account of
// them. As on real machines, the order of the bus is not that of the files.
const threeCards = `mount -t tmpfs -o mode=755 none $DEV && cp -a /dev/{null,urandom,fd,stdin,stdout,stderr} $DEV &&
mknod -m 666 $DEV/nvidia0 c 1 5 && mknod -m 666 $DEV/nvidia1 c 1 7 && mknod -m 666 $DEV/nvidia2 c 1 8 &&
mount --bind $DEV /dev && mount -t tmpfs none /proc/driver && for card in a:2 b:0 c:1; do
	mkdir -p /proc/driver/nvidia/gpus/$card &&
	printf 'GPU UUID: \t GPU-%s\nDevice Minor: \t %s\n' ${card/:/ } >/proc/driver/nvidia/gpus/$card/information
done`

func (h *host) hasCgroups() bool {
	return strings.Contains(h.Manage("cat "+h.state+".log"), "confined by cgroups")
}

func TestAJobCanOpenOnlyItsOwnGPUs(t *testing.T) {
	s := newSite(t, "")
	node := s.boot(1)
	dev := filepath.Join(s.dir, "dev")
	if r := s.RunManager("mkdir " + dev + " && mknod " + dev + "/probe c 1 5"); r.Status != 0 {
		t.Skip("needs the right to make device files")
	}
	node.root("DEV=" + dev + "; " + threeCards)
	node.root("pbsgate join " + s.root("pbsgate hosts invite c1"))
	node.start()
	if !node.hasCgroups() || strings.Contains(s.Manage("cat "+node.state+".log"), "cannot withhold devices") {
		t.Skip("needs cgroups that can withhold devices")
	}
	s.Qmgr("set node c1 np = 4")
	s.Write("opens", `echo $CUDA_VISIBLE_DEVICES: $(for n in 0 1 2; do true </dev/nvidia$n && echo $n; done 2>/dev/null)`)
	holder := s.Submit(testbed.WaitsForGo, "-l", "nodes=c1:gpus=1")
	s.Await("R", holder)
	// They run in turn, so that each may be offered the cgroup of the one before.
	for _, tt := range []struct{ resources, want string }{
		{"nodes=c1:gpus=1", "GPU-b: 0\n"}, {"nodes=c1", ":\n"}, {"nodes=c1:gpus=2", "GPU-b,GPU-c: 0 1\n"},
	} {
		s.Await("C", s.Submit("cd $PBS_O_WORKDIR; sh opens; pbsdsh -o -u sh $PWD/opens", "-l", tt.resources, "-o", "out"))
		s.Equal("what the script and a task of "+tt.resources+" see", tt.want+tt.want, s.Read("out"))
	}
	s.Write("go", "")
	s.Await("C", holder)
}
