package gpus

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// card is a GPU as its driver describes it. Any part may be unknown.
type card struct {
	uuid string
	// slices are the UUIDs of its MIG instances.
	slices []string
	// path is that of its device file.
	path string
}

var (
	listedUUID = regexp.MustCompile(`\(UUID: ((?:GPU|MIG)-[^\s)]+)\)`)
	// The driver shows question marks for the UUID of a card that nothing has used yet.
	driversUUID  = regexp.MustCompile(`(?m)^GPU UUID:\s*(GPU-[^\s?]+)\s*$`)
	driversMinor = regexp.MustCompile(`(?m)^Device Minor:\s*(\d+)`)
	// An agent that is a CPU has 0 here.
	renderMinor = regexp.MustCompile(`(?m)^drm_render_minor ([1-9]\d*)`)
)

func match(pattern *regexp.Regexp, text string) string {
	if parts := pattern.FindStringSubmatch(text); parts != nil {
		return parts[1]
	}
	return ""
}

// listNVIDIA prefers nvidia-smi, which also makes the device files on a machine that has just started.
func listNVIDIA(ctx context.Context, root string) ([]card, error) {
	program, _ := exec.LookPath("nvidia-smi")
	if !filepath.IsAbs(program) {
		return usable(driversCards(root)), nil
	}
	output, err := exec.CommandContext(ctx, program, "-L").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %.200s", program, err, strings.TrimSpace(string(output)))
	}
	var cards []card
	for line := range strings.Lines(string(output)) {
		uuid := match(listedUUID, line)
		if strings.HasPrefix(line, "GPU ") {
			cards = append(cards, card{uuid: uuid})
		} else if last := len(cards) - 1; last >= 0 && uuid != "" {
			cards[last].slices = append(cards[last].slices, uuid)
		}
	}
	findFiles(root, cards)
	return cards, nil
}

// findFiles gives their paths to the cards that nvidia-smi lists. A card's index is often not the number in its path.
func findFiles(root string, cards []card) {
	known := driversCards(root)
	if len(known) == 0 {
		// A sandbox may pass the files on without the driver's account of them.
		for _, path := range nvidiaFiles(root) {
			known = append(known, card{path: path})
		}
	}
	if len(known) != len(cards) {
		known = usable(known)
	}
	for i, c := range cards {
		if at := slices.IndexFunc(known, func(k card) bool { return k.uuid != "" && k.uuid == c.uuid }); at >= 0 {
			cards[i].path = known[at].path
		} else if len(known) == len(cards) && known[i].uuid == "" {
			cards[i].path = known[i].path
		}
	}
}

// driversCards returns NVIDIA's cards in the order of the bus, which is also that of nvidia-smi. In a container they
// are the host's.
func driversCards(root string) (cards []card) {
	paths, _ := filepath.Glob(filepath.Join(root, "proc/driver/nvidia/gpus/*/information"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		file := filepath.Join(root, "dev/nvidia"+match(driversMinor, string(text)))
		cards = append(cards, card{uuid: match(driversUUID, string(text)), path: file})
	}
	return cards
}

func nvidiaFiles(root string) []string { return numbered(filepath.Join(root, "dev/nvidia[0-9]*")) }

// amdCards returns the agents of ROCm's driver that are GPUs. They go by index, since not every HIP takes a UUID.
func amdCards(root string) (cards []card) {
	if _, err := os.Stat(filepath.Join(root, "dev/kfd")); err != nil {
		return nil
	}
	for _, path := range numbered(filepath.Join(root, "sys/class/kfd/kfd/topology/nodes/*/properties")) {
		text, _ := os.ReadFile(path)
		if minor := match(renderMinor, string(text)); minor != "" {
			cards = append(cards, card{path: filepath.Join(root, "dev/dri/renderD"+minor)})
		}
	}
	return cards
}

// numbered returns paths that differ in one number, in its order.
func numbered(pattern string) []string {
	paths, _ := filepath.Glob(pattern)
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	return paths
}

// usable leaves out the cards that a container lacks, or that a cgroup withholds from this process.
func usable(cards []card) []card {
	return slices.DeleteFunc(cards, func(c card) bool {
		file, err := os.OpenFile(c.path, os.O_RDWR, 0)
		return err != nil || file.Close() != nil
	})
}

// allFiles opens no device, so it also serves where the driver is broken.
func allFiles(root string) (numbers []uint64) {
	paths := nvidiaFiles(root)
	for _, c := range amdCards(root) {
		paths = append(paths, c.path)
	}
	for _, path := range paths {
		if number, isDevice := deviceNumber(path); isDevice {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func deviceNumber(path string) (number uint64, isDevice bool) {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&fs.ModeCharDevice == 0 {
		return 0, false
	}
	return info.Sys().(*syscall.Stat_t).Rdev, true
}
