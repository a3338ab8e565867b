package gpus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const (
	smi        = "bin/nvidia-smi"
	listsThree = `#!/bin/sh
echo 'GPU 0: NVIDIA A100 (UUID: GPU-aa)'
echo '  MIG 1g.5gb Device 0: (UUID: MIG-ab)'
echo 'GPU 1: NVIDIA A100 (UUID: GPU-bb)'
echo 'GPU 2: NVIDIA A100 (UUID: GPU-cc)'`
)

// machine makes a folder that stands for the root, and whose bin is the whole PATH.
func machine(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		testbed.Check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)))
	}
	t.Setenv("PATH", filepath.Join(root, "bin"))
	t.Setenv(Variable, "")
	testbed.Check(t, os.Unsetenv(Variable))
	return root
}

func known(names ...string) Devices { return Devices{Names: names, Known: true} }

func TestFind(t *testing.T) {
	const driver, agent = "proc/driver/nvidia/gpus/", "sys/class/kfd/kfd/topology/nodes/"
	three := map[string]string{smi: listsThree}
	for _, tt := range []struct {
		name    string
		files   map[string]string
		visible *string
		want    Devices
	}{
		{"no driver", nil, nil, Devices{}},
		{"nvidia-smi counts whole GPUs", three, nil, known("0", "1", "2")},
		{"a container has fewer than the driver lists", map[string]string{
			driver + "a/information": "", driver + "b/information": "", driver + "c/information": "",
			"dev/nvidia2": "", "dev/nvidiactl": "", "dev/nvidia1/cannot-be-opened": "",
		}, nil, known("0")},
		{"device files without a driver", map[string]string{"dev/nvidia0": ""}, nil, Devices{}},
		{"AMD's that have a device", map[string]string{
			agent + "0/properties": "drm_render_minor 0\n", agent + "1/properties": "simd_count 4\ndrm_render_minor 128\n",
			agent + "2/properties": "drm_render_minor 129\n", "dev/dri/renderD129": "", "dev/kfd": "",
		}, nil, known("0")},
		{"the variable chooses and orders", three, new("2, 0,2"), known("2", "0")},
		{"the variable may hold UUIDs", three, new("GPU-bb,MIG-ab"), known("GPU-bb", "MIG-ab")},
		{"the variable ends at a bad entry", three, new("1,3,0"), known("1")},
		{"an empty variable leaves none", three, new(""), known()},
	} {
		t.Run(tt.name, func(t *testing.T) {
			root := machine(t, tt.files)
			if tt.visible != nil {
				t.Setenv(Variable, *tt.visible)
			}
			got, err := find(t.Context(), root)
			testbed.Equal(t, "the error", nil, err)
			testbed.Equal(t, "the GPUs", tt.want, got)
		})
	}
}

func TestABrokenDriverIsAnError(t *testing.T) {
	got, err := find(t.Context(), machine(t, map[string]string{smi: "#!/bin/sh\necho version mismatch; exit 18"}))
	if got.Known || err == nil || !strings.Contains(err.Error(), "version mismatch") {
		t.Errorf("got %v and %v, want no GPUs and the driver's words", got, err)
	}
}

func TestAStuckDriverIsGivenUp(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if got, err := find(ctx, machine(t, map[string]string{smi: "#!/bin/sh\nexec /bin/sleep 5"})); got.Known || err == nil {
		t.Errorf("got %v and %v, want no GPUs and an error", got, err)
	}
}

func TestVisible(t *testing.T) {
	numbers := []int{0, 2}
	for want, d := range map[string]Devices{"0,2": {}, "4,6": known("4", "5", "6"), "4": known("4"), "": known()} {
		testbed.Equal(t, fmt.Sprint("what a job sees of ", d), want, d.Visible(numbers))
	}
}
