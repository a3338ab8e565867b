package link

import (
	"io/fs"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/translate"
)

// Job is what a node needs of a [backends.Spec], and the job's payload.
type Job struct {
	ID      string  `cbor:"1,keyasint" v1:"ID"`
	User    string  `cbor:"2,keyasint" v1:"User"`
	Group   string  `cbor:"3,keyasint" v1:"Group"`
	Cookie  string  `cbor:"4,keyasint" v1:"Cookie"`
	UID     *uint32 `cbor:"5,keyasint"`
	Details details `cbor:"6,keyasint" v1:"Details"`
}

type details struct {
	Spec    spec    `cbor:"1,keyasint" v1:"Spec"`
	Payload payload `cbor:"2,keyasint" v1:"Payload"`
}

type spec struct {
	ArrayID            string        `cbor:"1,keyasint" v1:"ArrayID"`
	Name               string        `cbor:"2,keyasint" v1:"Name"`
	Queue              string        `cbor:"3,keyasint" v1:"Queue"`
	Account            string        `cbor:"4,keyasint" v1:"Account"`
	SubmitHost         string        `cbor:"5,keyasint" v1:"SubmitHost"`
	Request            request       `cbor:"6,keyasint" v1:"Request"`
	Asked              string        `cbor:"7,keyasint" v1:"Asked"`
	Shells             string        `cbor:"8,keyasint" v1:"Shells"`
	Arguments          string        `cbor:"9,keyasint" v1:"Arguments"`
	Interactive        bool          `cbor:"10,keyasint" v1:"Interactive"`
	InteractiveCommand string        `cbor:"11,keyasint" v1:"InteractiveCommand"`
	KillDelay          time.Duration `cbor:"12,keyasint" v1:"KillDelay"`
	Stdout             output        `cbor:"13,keyasint" v1:"Stdout"`
	Stderr             output        `cbor:"14,keyasint" v1:"Stderr"`
	Join               string        `cbor:"15,keyasint" v1:"Join"`
	Umask              fs.FileMode   `cbor:"16,keyasint" v1:"Umask"`
	Append             bool          `cbor:"17,keyasint" v1:"Append"`
	StageIn            []transfer    `cbor:"18,keyasint" v1:"StageIn"`
	StageOut           []transfer    `cbor:"19,keyasint" v1:"StageOut"`
	OwnUmask           bool          `cbor:"20,keyasint,omitempty"`
	Direct             *direct       `cbor:"30,keyasint,omitempty"`
	ServesLibtorque    bool          `cbor:"60,keyasint,omitempty"`
}

type request struct {
	Groups               []group       `cbor:"1,keyasint" v1:"groups"`
	Exclusive            bool          `cbor:"2,keyasint" v1:"exclusive"`
	Walltime             time.Duration `cbor:"3,keyasint" v1:"walltime_ns"`
	CPUTime              time.Duration `cbor:"4,keyasint" v1:"cpu_time_ns"`
	ProcessCPUTime       time.Duration `cbor:"5,keyasint" v1:"process_cpu_time_ns"`
	Memory               int64         `cbor:"6,keyasint" v1:"memory"`
	VirtualMemory        int64         `cbor:"7,keyasint" v1:"virtual_memory"`
	ProcessMemory        int64         `cbor:"8,keyasint" v1:"process_memory"`
	ProcessVirtualMemory int64         `cbor:"9,keyasint" v1:"process_virtual_memory"`
	ChunkVirtualMemory   int64         `cbor:"10,keyasint" v1:"chunk_virtual_memory"`
	FileSize             int64         `cbor:"11,keyasint" v1:"file_size"`
	Nice                 int           `cbor:"12,keyasint" v1:"nice"`
	Prologue             string        `cbor:"13,keyasint" v1:"prologue"`
	Epilogue             string        `cbor:"14,keyasint" v1:"epilogue"`
	WarnSignal           string        `cbor:"15,keyasint" v1:"warn_signal"`
	WarnBefore           time.Duration `cbor:"16,keyasint" v1:"warn_before_ns"`
	StartInWorkDir       bool          `cbor:"17,keyasint" v1:"start_in_work_dir"`
	Pro                  bool          `cbor:"18,keyasint" v1:"pro"`
}

type group struct {
	Count   int   `cbor:"1,keyasint" v1:"count"`
	Cores   int   `cbor:"2,keyasint" v1:"cores"`
	Threads int   `cbor:"3,keyasint" v1:"threads"`
	Memory  int64 `cbor:"4,keyasint" v1:"memory"`
}

type place struct {
	Host         string `cbor:"1,keyasint" v1:"Host"`
	Path         string `cbor:"2,keyasint" v1:"Path"`
	OnSubmitHost bool   `cbor:"3,keyasint" v1:"OnSubmitHost"`
}

type output struct {
	place
	Name            string `cbor:"10,keyasint" v1:"Name"`
	Keep            bool   `cbor:"11,keyasint" v1:"Keep"`
	Live            bool   `cbor:"12,keyasint" v1:"Live"`
	RemoveOnSuccess bool   `cbor:"13,keyasint"`
}

type transfer struct {
	Local  string `cbor:"1,keyasint" v1:"Local"`
	Remote place  `cbor:"2,keyasint" v1:"Remote"`
}

type payload struct {
	Script      string   `cbor:"1,keyasint" v1:"Script"`
	Command     []string `cbor:"2,keyasint" v1:"Command"`
	Environment []string `cbor:"3,keyasint" v1:"Environment"`
	Ticket      string   `cbor:"4,keyasint"`
}

type slot struct {
	Host   string `cbor:"1,keyasint" v1:"Host"`
	Cores  []int  `cbor:"2,keyasint" v1:"Cores"`
	GPUs   []int  `cbor:"3,keyasint" v1:"GPUs"`
	Ranks  int    `cbor:"4,keyasint" v1:"Ranks"`
	Memory int64  `cbor:"5,keyasint" v1:"Memory"`
}

// NewJob packs a job.
func NewJob(s *backends.Spec, p backends.Payload) Job {
	r := &s.Request
	packTransfer := func(t backends.Transfer) transfer { return transfer{t.Local, place(t.Remote)} }
	packed := spec{
		ArrayID: s.ArrayID, Name: s.Name, Queue: s.Queue, Account: s.Account, SubmitHost: s.SubmitHost, Asked: s.Asked,
		Shells: s.Shells, Arguments: s.Arguments, Interactive: s.Interactive, InteractiveCommand: s.InteractiveCommand,
		KillDelay: s.KillDelay, Join: s.Join, Umask: s.Umask, OwnUmask: s.OwnUmask, Append: s.Append,
		Stdout: packOutput(s.Stdout), Stderr: packOutput(s.Stderr), Direct: packDirect(s.Direct),
		ServesLibtorque: s.ServesLibtorque,
		StageIn:         convert(s.StageIn, packTransfer), StageOut: convert(s.StageOut, packTransfer),
		Request: request{
			Groups:   convert(r.Groups, func(g translate.Group) group { return group{g.Count, g.Cores, g.Threads, g.Memory} }),
			Walltime: r.Walltime, CPUTime: r.CPUTime, ProcessCPUTime: r.ProcessCPUTime, Exclusive: r.Exclusive,
			Memory: r.Memory, VirtualMemory: r.VirtualMemory, ChunkVirtualMemory: r.ChunkVirtualMemory,
			ProcessMemory: r.ProcessMemory, ProcessVirtualMemory: r.ProcessVirtualMemory, FileSize: r.FileSize,
			Nice: r.Nice, Prologue: r.Prologue, Epilogue: r.Epilogue, WarnSignal: r.WarnSignal, WarnBefore: r.WarnBefore,
			StartInWorkDir: r.StartInWorkDir, Pro: r.Pro,
		},
	}
	return Job{s.ID, s.User, s.Group, s.Cookie, s.UID, details{packed, payload(p)}}
}

// Unpack returns what [NewJob] was given, less what only the scheduler reads.
func (j *Job) Unpack() (*backends.Spec, backends.Payload) {
	s, r := &j.Details.Spec, &j.Details.Spec.Request
	return &backends.Spec{
		ID: j.ID, User: j.User, Group: j.Group, Cookie: j.Cookie, UID: j.UID,
		ArrayID: s.ArrayID, Name: s.Name, Queue: s.Queue, Account: s.Account, SubmitHost: s.SubmitHost, Asked: s.Asked,
		Shells: s.Shells, Arguments: s.Arguments, Interactive: s.Interactive, InteractiveCommand: s.InteractiveCommand,
		KillDelay: s.KillDelay, Join: s.Join, Umask: s.Umask, OwnUmask: s.OwnUmask, Append: s.Append,
		Stdout: s.Stdout.unpack(), Stderr: s.Stderr.unpack(), Direct: s.Direct.unpack(),
		ServesLibtorque: s.ServesLibtorque,
		StageIn:         convert(s.StageIn, transfer.unpack), StageOut: convert(s.StageOut, transfer.unpack),
		Request: translate.Request{
			Groups:   convert(r.Groups, group.unpack),
			Walltime: r.Walltime, CPUTime: r.CPUTime, ProcessCPUTime: r.ProcessCPUTime, Exclusive: r.Exclusive,
			Memory: r.Memory, VirtualMemory: r.VirtualMemory, ChunkVirtualMemory: r.ChunkVirtualMemory,
			ProcessMemory: r.ProcessMemory, ProcessVirtualMemory: r.ProcessVirtualMemory, FileSize: r.FileSize,
			Nice: r.Nice, Prologue: r.Prologue, Epilogue: r.Epilogue, WarnSignal: r.WarnSignal, WarnBefore: r.WarnBefore,
			StartInWorkDir: r.StartInWorkDir, Pro: r.Pro,
		},
	}, backends.Payload(j.Details.Payload)
}

func packOutput(o backends.Output) output {
	return output{place(o.Place), o.Name, o.Keep, o.Live, o.RemoveOnSuccess}
}

func (o output) unpack() backends.Output {
	return backends.Output{
		Place: backends.Place(o.place), Name: o.Name, Keep: o.Keep, Live: o.Live, RemoveOnSuccess: o.RemoveOnSuccess,
	}
}

func (t transfer) unpack() backends.Transfer {
	return backends.Transfer{Local: t.Local, Remote: backends.Place(t.Remote)}
}

func (g group) unpack() translate.Group {
	return translate.Group{Count: g.Count, Cores: g.Cores, Threads: g.Threads, Memory: g.Memory}
}

// Slots are an attempt's shares of its hosts.
type Slots []slot

// NewSlots packs slots.
func NewSlots(slots []backends.Slot) Slots {
	return convert(slots, func(s backends.Slot) slot { return slot(s) })
}

// Unpack returns what [NewSlots] was given.
func (slots Slots) Unpack() []backends.Slot {
	return convert(slots, func(s slot) backends.Slot { return backends.Slot(s) })
}

// On returns the share of a host, which is empty if there is none.
func (slots Slots) On(host string) backends.Slot {
	for _, s := range slots {
		if s.Host == host {
			return backends.Slot(s)
		}
	}
	return backends.Slot{}
}

func convert[From, To any](list []From, one func(From) To) (converted []To) {
	for _, item := range list {
		converted = append(converted, one(item))
	}
	return converted
}
