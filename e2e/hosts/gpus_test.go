package hosts

import "testing"

func TestATaskHasAGPUFileOnAHostThatSharesNoSpool(t *testing.T) {
	s := newSite(t, "")
	first := s.join(1, "")
	s.join(2, "").root("mount -t tmpfs none " + first.state)
	s.Qmgr("set node c1,c2 np = 2, gpus = 2")
	script := `pbsdsh -o -h c2 sh -c 'echo $CUDA_VISIBLE_DEVICES; cat "$PBS_GPUFILE"'`
	s.Await("C", s.Submit(script, "-l", "nodes=c1:gpus=1+c2:gpus=2", "-j", "oe", "-o", "gpus.out"))
	s.Equal("what the task sees", "0,1\nc1-gpu0\nc2-gpu0\nc2-gpu1\n", s.Read("gpus.out"))
}
