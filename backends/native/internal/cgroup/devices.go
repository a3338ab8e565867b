package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// ConfinesDevices says why the machine cannot withhold devices from a job, if it cannot.
func (h *Host) ConfinesDevices() error {
	if !h.parent.Unified {
		if h.devices == "" {
			return errors.New("no cgroup hierarchy has the devices controller")
		}
		return errors.Join(os.MkdirAll(h.devices, passable), unix.Access(h.devices, unix.W_OK))
	}
	program, err := loadFilter([]uint64{0})
	if err != nil {
		return err
	}
	return program.Close()
}

// Withhold keeps a group that is yet to be made from the character devices with the given numbers. It needs a host
// that [Host.ConfinesDevices].
func (h *Host) Withhold(g *Group, devices []uint64) {
	g.Withheld = devices
	if len(devices) > 0 && !g.Unified {
		g.Devices = filepath.Join(h.devices, filepath.Base(g.Memory))
	}
}

func (g *Group) denyDevices() error {
	if g.Unified && len(g.Withheld) > 0 {
		return attachFilter(g.Memory, g.Withheld)
	}
	for _, device := range g.Withheld {
		rule := fmt.Sprintf("c %d:%d rwm", unix.Major(device), unix.Minor(device))
		if err := write(g.Devices, "devices.deny", rule); err != nil {
			return err
		}
	}
	return nil
}

// attachFilter adds to the filters of the groups above. The kernel keeps it for as long as the group.
func attachFilter(dir string, withheld []uint64) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	program, err := loadFilter(withheld)
	if err != nil {
		return err
	}
	defer program.Close()
	return link.RawAttachProgram(link.RawAttachProgramOptions{
		Target: int(folder.Fd()), Program: program, Attach: ebpf.AttachCGroupDevice, Flags: unix.BPF_F_ALLOW_MULTI,
	})
}

// loadFilter makes the program that version 2 asks before each use of a device. It needs at least one device.
func loadFilter(withheld []uint64) (*ebpf.Program, error) {
	// These are the offsets in the kernel's struct bpf_cgroup_dev_ctx. The low half of the first field is the kind.
	const kindAt, majorAt, minorAt, kindMask = 0, 4, 8, 0xffff
	const result, question, kind, number, scratch = asm.R0, asm.R1, asm.R2, asm.R3, asm.R4
	code := asm.Instructions{
		asm.LoadMem(kind, question, kindAt, asm.Word),
		asm.And.Imm(kind, kindMask),
		asm.JNE.Imm(kind, unix.BPF_DEVCG_DEV_CHAR, "allow"),
		asm.LoadMem(number, question, majorAt, asm.Word),
		asm.LSh.Imm(number, 32),
		asm.LoadMem(scratch, question, minorAt, asm.Word),
		asm.Or.Reg(number, scratch),
	}
	for _, device := range withheld {
		both := int64(unix.Major(device))<<32 | int64(unix.Minor(device))
		code = append(code, asm.LoadImm(scratch, both, asm.DWord), asm.JEq.Reg(number, scratch, "deny"))
	}
	code = append(code, asm.Mov.Imm(result, 1).WithSymbol("allow"), asm.Return())
	code = append(code, asm.Mov.Imm(result, 0).WithSymbol("deny"), asm.Return())
	return ebpf.NewProgram(&ebpf.ProgramSpec{Name: "pbsgate_gpus", Type: ebpf.CGroupDevice, Instructions: code})
}
