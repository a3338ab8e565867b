// Package gpus finds the GPUs that this machine may hand out, names them as CUDA and HIP take them in [Variable], and
// says which device files a job must be kept from.
package gpus

import (
	"context"
	"errors"
	"os"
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
	// Names are UUIDs where the driver has them, and otherwise the driver's indexes.
	Names []string
	// Known is set if Names is all that the node may use, even if that is none.
	Known bool
	// Files has, by name, the number of each GPU's device file where that is known. Slices of one card share it.
	Files map[string]uint64
	// All has the numbers of the device files of all the machine's GPUs, whether or not the node may use them.
	All []uint64
}

// Visible returns the value of [Variable] for a job with the given GPU numbers. A node that knows nothing of its GPUs
// takes the site's word for them. On any other, a number past the last stands for no device. The driver's indexes count
// only the GPUs that a process can open, so they depend on whether the job is kept from [Devices.Others].
func (d Devices) Visible(numbers []int, confined bool) string {
	names := d.named(numbers)
	for i, name := range names {
		if confined && !isUUID(name) {
			names[i] = strconv.Itoa(i)
		}
	}
	return strings.Join(names, ",")
}

func (d Devices) named(numbers []int) (names []string) {
	for _, n := range numbers {
		if !d.Known {
			names = append(names, strconv.Itoa(n))
		} else if n < len(d.Names) {
			names = append(names, d.Names[n])
		}
	}
	return names
}

// Others returns the numbers of the device files that a job with the given GPU numbers has no right to. It returns none
// if the file of one of the job's own GPUs is unknown.
func (d Devices) Others(numbers []int) []uint64 {
	others := slices.Clone(d.All)
	for _, name := range d.named(numbers) {
		own, known := d.Files[name]
		if !known {
			return nil
		}
		others = slices.DeleteFunc(others, func(file uint64) bool { return file == own })
	}
	return others
}

func isUUID(name string) bool {
	return strings.HasPrefix(name, "GPU-") || strings.HasPrefix(name, "MIG-")
}

// Find returns the GPUs that this process can use. An error says why it may have missed some.
func Find(ctx context.Context) (Devices, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return find(ctx, "/")
}

func find(ctx context.Context, root string) (Devices, error) {
	type outcome struct {
		cards []card
		err   error
	}
	// A call into a broken driver may never return, so nothing waits for it past the deadline.
	listed := make(chan outcome, 1)
	go func() {
		cards, err := listNVIDIA(ctx, root)
		if len(cards) == 0 {
			cards = usable(amdCards(root))
		}
		listed <- outcome{cards, err}
	}()
	var o outcome
	select {
	case o = <-listed:
	case <-ctx.Done():
		o.err = errors.New("the driver does not answer")
	}
	d := Devices{Known: len(o.cards) > 0, Files: map[string]uint64{}, All: allFiles(root)}
	var everyName []string
	for i, c := range o.cards {
		name := c.uuid
		if name == "" {
			name = strconv.Itoa(i)
		}
		d.Names = append(d.Names, name)
		names := append([]string{name}, c.slices...)
		everyName = append(everyName, names...)
		if file, isDevice := deviceNumber(c.path); isDevice {
			for _, name := range names {
				d.Files[name] = file
			}
		}
	}
	if list, restricted := os.LookupEnv(Variable); restricted {
		d.Names, d.Known = allowed(list, d.Names, everyName), true
	}
	return d, o.err
}

// allowed reads a value of [Variable] as CUDA does, up to the first entry that names no GPU. A UUID may be cut short.
func allowed(list string, cards, everyName []string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if index, err := strconv.Atoi(name); err == nil && index >= 0 && index < len(cards) {
			name = cards[index]
		} else if len(cards) == 0 || !isUUID(name) {
			break
		} else if !slices.Contains(everyName, name) {
			name = completed(name, everyName)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func completed(start string, names []string) string {
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, start) }); i >= 0 {
		return names[i]
	}
	return start
}
