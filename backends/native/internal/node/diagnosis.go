package node

import (
	"cmp"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/procs"
	"github.com/pbsgate/pbsgate/backends/native/internal/site"
	"github.com/pbsgate/pbsgate/internal/base/release"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// diagnose measures what momctl shows. What the system does not say is zero.
func (d *daemon) diagnose() link.Diagnosis {
	host, _ := os.Hostname()
	var disk syscall.Statfs_t
	_ = syscall.Statfs(string(d.spool), &disk)
	var system syscall.Sysinfo_t
	_ = syscall.Sysinfo(&system)
	config, machine := d.config.Load(), procs.Machine()
	memory, updateTime := cmp.Or(d.Memory, machine.Memory), int64(config.UpdateTime.Seconds())
	answer := link.Diagnosis{Daemon: api.NodeDaemon{
		Host: api.Text(host), Version: api.Text(release.Version()), PID: os.Getpid(),
		ActiveSeconds: int64(time.Since(d.started).Seconds()), UpdateSeconds: int64(factsInterval.Seconds()),
		SiteFolder: api.Text(site.Path(d.Home, "")), Scripts: d.siteScripts(),
		Spool: api.Text(d.spool), SpoolBlocks: disk.Bavail,
		StatusUpdateTime: updateTime, PrologueSeconds: int64(config.PrologueTimeout.Seconds()),
		CheckScript: api.Text(config.CheckScript), CheckSeconds: int64(config.CheckInterval) * updateTime,
		DownOnError: config.DownOnError, CPUs: runtime.NumCPU(), Load: machine.Load,
		Memory: memory, FreeMemory: min(machine.FreeMemory, memory),
		Swap: int64(system.Totalswap) * int64(system.Unit), FreeSwap: int64(system.Freeswap) * int64(system.Unit),
	}}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, a := range d.attempts {
		answer.Held = append(answer.Held, a.report)
	}
	return answer
}

func (d *daemon) siteScripts() (names []string) {
	entries, _ := os.ReadDir(site.Path(d.Home, "")) // A node need not have the folder.
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "prologue") || strings.HasPrefix(name, "epilogue") {
			names = append(names, name)
		}
	}
	return names
}
