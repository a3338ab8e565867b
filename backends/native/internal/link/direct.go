package link

import "github.com/pbsgate/pbsgate/backends"

// direct is a [backends.Direct]. A node of version 1 knows nothing of it, and so gets no job that has one.
type direct struct {
	StartDir         string     `cbor:"1,keyasint"`
	MakeStartDir     bool       `cbor:"2,keyasint"`
	Stdin            string     `cbor:"3,keyasint"`
	Stdout           directFile `cbor:"4,keyasint"`
	Stderr           directFile `cbor:"5,keyasint"`
	DefaultShell     string     `cbor:"6,keyasint"`
	LoginShell       string     `cbor:"7,keyasint"`
	Variables        []string   `cbor:"8,keyasint"`
	HostLine         string     `cbor:"9,keyasint"`
	Project          string     `cbor:"10,keyasint"`
	SlotAddressSpace int64      `cbor:"11,keyasint"`
	UnlimitedMemory  bool       `cbor:"12,keyasint"`
	KillSignals      []string   `cbor:"13,keyasint"`
	WalltimeSignals  []string   `cbor:"14,keyasint"`
	SiteMemory       int64      `cbor:"15,keyasint"`
}

type directFile struct {
	Path       string `cbor:"1,keyasint"`
	Name       string `cbor:"2,keyasint"`
	Replace    bool   `cbor:"3,keyasint"`
	MakeFolder bool   `cbor:"4,keyasint"`
}

func packDirect(d *backends.Direct) *direct {
	if d == nil {
		return nil
	}
	return &direct{
		StartDir: d.StartDir, MakeStartDir: d.MakeStartDir, Stdin: d.Stdin,
		Stdout: directFile(d.Stdout), Stderr: directFile(d.Stderr), DefaultShell: d.DefaultShell, LoginShell: d.LoginShell,
		Variables: d.Variables, HostLine: d.HostLine, Project: d.Project, SlotAddressSpace: d.SlotAddressSpace,
		UnlimitedMemory: d.UnlimitedMemory, KillSignals: d.KillSignals, WalltimeSignals: d.WalltimeSignals,
		SiteMemory: d.SiteMemory,
	}
}

func (d *direct) unpack() *backends.Direct {
	if d == nil {
		return nil
	}
	return &backends.Direct{
		StartDir: d.StartDir, MakeStartDir: d.MakeStartDir, Stdin: d.Stdin,
		Stdout: backends.DirectFile(d.Stdout), Stderr: backends.DirectFile(d.Stderr),
		DefaultShell: d.DefaultShell, LoginShell: d.LoginShell,
		Variables: d.Variables, HostLine: d.HostLine, Project: d.Project, SlotAddressSpace: d.SlotAddressSpace,
		UnlimitedMemory: d.UnlimitedMemory, KillSignals: d.KillSignals, WalltimeSignals: d.WalltimeSignals,
		SiteMemory: d.SiteMemory,
	}
}
