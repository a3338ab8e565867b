// Package gpus finds the GPUs that this machine may hand out, and names them as CUDA and HIP take them in [Variable].
package gpus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Variable lists the GPUs that a process sees.
const Variable = "CUDA_VISIBLE_DEVICES"

// patience allows for a driver that wakes its GPUs one by one.
const patience = 30 * time.Second

// Devices are the GPUs of a node. Its GPU number N is Names[N].
type Devices struct {
	Names []string
	// Known is set if Names is all that the node may use, even if that is none.
	Known bool
}

// Visible returns the value of [Variable] for a job with the given GPU numbers. A node that knows nothing of its GPUs
// takes the site's word for them. On any other, a number past the last stands for no device.
func (d Devices) Visible(numbers []int) string {
	var names []string
	for _, n := range numbers {
		if !d.Known {
			names = append(names, strconv.Itoa(n))
		} else if n < len(d.Names) {
			names = append(names, d.Names[n])
		}
	}
	return strings.Join(names, ",")
}

// Find returns the GPUs that this process can use. An error says why it may have missed some.
func Find(ctx context.Context) (Devices, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return find(ctx, "/")
}

func find(ctx context.Context, root string) (Devices, error) {
	type outcome struct {
		count int
		err   error
	}
	// A call into a broken driver may never return, so nothing waits for it past the deadline.
	counted := make(chan outcome, 1)
	go func() {
		count, err := countNVIDIA(ctx, root)
		if count == 0 {
			count = countAMD(root)
		}
		counted <- outcome{count, err}
	}()
	var o outcome
	select {
	case o = <-counted:
	case <-ctx.Done():
		o.err = errors.New("the driver does not answer")
	}
	if list, restricted := os.LookupEnv(Variable); restricted {
		return Devices{Names: allowed(list, o.count), Known: true}, o.err
	}
	d := Devices{Known: o.count > 0}
	for i := range o.count {
		d.Names = append(d.Names, strconv.Itoa(i))
	}
	return d, o.err
}

// allowed reads a value of [Variable] as CUDA does, up to the first entry that names no GPU.
func allowed(list string, count int) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if index, err := strconv.Atoi(name); err == nil && index >= 0 && index < count {
			name = strconv.Itoa(index)
		} else if count == 0 || !strings.HasPrefix(name, "GPU-") && !strings.HasPrefix(name, "MIG-") {
			break
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// countNVIDIA prefers nvidia-smi, which also makes the device files on a machine that has just started.
func countNVIDIA(ctx context.Context, root string) (int, error) {
	program, _ := exec.LookPath("nvidia-smi")
	if !filepath.IsAbs(program) {
		// In a container the driver lists the host's GPUs, and the device files may be any of them.
		listed, _ := os.ReadDir(filepath.Join(root, "proc/driver/nvidia/gpus"))
		files, _ := filepath.Glob(filepath.Join(root, "dev/nvidia[0-9]*"))
		return min(len(listed), len(slices.DeleteFunc(files, func(path string) bool { return !opens(path) }))), nil
	}
	output, err := exec.CommandContext(ctx, program, "-L").CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("%s: %w: %.200s", program, err, strings.TrimSpace(string(output)))
	}
	count := 0
	for line := range strings.Lines(string(output)) {
		if strings.HasPrefix(line, "GPU ") {
			count++
		}
	}
	return count, nil
}

// countAMD counts the agents of ROCm's driver that have a render device, which CPUs do not.
func countAMD(root string) (count int) {
	agents, _ := filepath.Glob(filepath.Join(root, "sys/class/kfd/kfd/topology/nodes/*/properties"))
	for _, path := range agents {
		text, _ := os.ReadFile(path)
		for line := range strings.Lines(string(text)) {
			minor, found := strings.CutPrefix(strings.TrimSpace(line), "drm_render_minor ")
			if found && opens(filepath.Join(root, "dev/dri/renderD"+minor)) && opens(filepath.Join(root, "dev/kfd")) {
				count++
			}
		}
	}
	return count
}

// opens tells a device that a cgroup withholds from one that can be used.
func opens(path string) bool {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	return err == nil && file.Close() == nil
}
