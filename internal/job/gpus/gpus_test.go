package gpus

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const (
	driver     = "proc/driver/nvidia/gpus/"
	agent      = "sys/class/kfd/kfd/topology/nodes/"
	smi        = "bin/nvidia-smi"
	listsThree = `#!/bin/sh
echo 'GPU 0: NVIDIA A100 (UUID: GPU-aa)'
echo '  MIG 1g.5gb Device 0: (UUID: MIG-ab)'
echo 'GPU 1: NVIDIA A100 (UUID: GPU-bb)'
echo 'GPU 2: NVIDIA A100 (UUID: GPU-cc)'`
)

// machine makes a folder that stands for the root, and whose bin is the whole PATH. A text that names a device
// makes a link to it.
func machine(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		testbed.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if strings.HasPrefix(text, "/dev/") {
			testbed.Check(t, os.Symlink(text, path))
		} else {
			testbed.Check(t, os.WriteFile(path, []byte(text), 0o755))
		}
	}
	t.Setenv("PATH", filepath.Join(root, "bin"))
	t.Setenv(Variable, "")
	testbed.Check(t, os.Unsetenv(Variable))
	return root
}

func known(names ...string) Devices { return Devices{Names: names, Known: true} }

func about(uuid string, minor int) string {
	return fmt.Sprintf("Model: \t\t A100\nGPU UUID: \t GPU-%s\nDevice Minor: \t %d\n", uuid, minor)
}

func TestFind(t *testing.T) {
	three := map[string]string{smi: listsThree}
	for _, tt := range []struct {
		name    string
		files   map[string]string
		visible *string
		want    Devices
	}{
		{"no driver", nil, nil, Devices{}},
		{"nvidia-smi counts whole GPUs", three, nil, known("GPU-aa", "GPU-bb", "GPU-cc")},
		{"a container has fewer than the driver lists", map[string]string{
			driver + "a/information": about("aa", 0), driver + "b/information": about("bb", 1),
			driver + "c/information": about("cc", 2),
			"dev/nvidia2":            "", "dev/nvidiactl": "", "dev/nvidia1/cannot-be-opened": "",
		}, nil, known("GPU-cc")},
		{"device files without a driver", map[string]string{"dev/nvidia0": ""}, nil, Devices{}},
		{"AMD's that have a device", map[string]string{
			agent + "0/properties": "drm_render_minor 0\n", agent + "1/properties": "simd_count 4\ndrm_render_minor 128\n",
			agent + "2/properties": "drm_render_minor 129\n", "dev/dri/renderD129": "", "dev/kfd": "",
		}, nil, known("0")},
		{"the variable chooses and orders", three, new("2, 0,2"), known("GPU-cc", "GPU-aa")},
		{"the variable may hold UUIDs", three, new("GPU-b,MIG-ab,1"), known("GPU-bb", "MIG-ab")},
		{"the variable ends at a bad entry", three, new("1,3,0"), known("GPU-bb")},
		{"an empty variable leaves none", three, new(""), known()},
	} {
		t.Run(tt.name, func(t *testing.T) {
			root := machine(t, tt.files)
			if tt.visible != nil {
				t.Setenv(Variable, *tt.visible)
			}
			got, err := find(t.Context(), root)
			testbed.Equal(t, "the error", nil, err)
			testbed.Equal(t, "the GPUs", tt.want, Devices{Names: got.Names, Known: got.Known})
		})
	}
}

func TestAJobIsKeptFromTheOtherCards(t *testing.T) {
	const null, zero, full = "/dev/null", "/dev/zero", "/dev/full"
	nvidia := func(program string, uuids ...string) map[string]string {
		files := map[string]string{smi: program, "dev/nvidia0": null, "dev/nvidia2": zero, "dev/nvidia10": full}
		for i, uuid := range uuids {
			files[fmt.Sprint(driver, i, "/information")] = about(uuid, []int{10, 0, 2}[i])
		}
		return files
	}
	const broken = "#!/bin/sh\nexit 18"
	for _, tt := range []struct {
		name, variable string
		files          map[string]string
		numbers        []int
		visible        string
		others         []string
	}{
		{"the UUID leads to the file", "", nvidia(listsThree, "cc", "bb", "aa"), []int{0}, "GPU-aa", []string{null, full}},
		{"or else the bus does", "", nvidia(listsThree, "??", "??", "??"), []int{0}, "GPU-aa", []string{null, zero}},
		{"or else the files' order", "", nvidia(listsThree), []int{1, 2}, "GPU-bb,GPU-cc", []string{null}},
		{"a slice needs its card", "MIG-ab", nvidia(listsThree), []int{0}, "MIG-ab", []string{zero, full}},
		{"no GPUs, even with a broken driver", "", nvidia(broken), nil, "", []string{null, zero, full}},
		{"a card that cannot be told is not withheld", "", nvidia(broken), []int{1}, "1", nil},
		{"AMD's are counted anew", "", map[string]string{
			agent + "2/properties": "drm_render_minor 128\n", agent + "10/properties": "drm_render_minor 129\n",
			"dev/dri/renderD128": null, "dev/dri/renderD129": zero, "dev/kfd": "",
		}, []int{1}, "0", []string{null}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			root := machine(t, tt.files)
			if tt.variable != "" {
				t.Setenv(Variable, tt.variable)
			}
			var want []uint64
			for _, path := range tt.others {
				number, _ := deviceNumber(path)
				want = append(want, number)
			}
			d, _ := find(t.Context(), root)
			others := d.Others(tt.numbers)
			testbed.Equal(t, "the devices withheld", want, others)
			testbed.Equal(t, "the variable", tt.visible, d.Visible(tt.numbers, len(others) > 0))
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
		testbed.Equal(t, fmt.Sprint("what a job sees of ", d), want, d.Visible(numbers, false))
	}
}
