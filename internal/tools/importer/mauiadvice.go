package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/translate"
)

// unneeded is the level of a setting that is left out at no loss, such as a port. Ignored and refused ones are lost.
const unneeded translate.Level = "not needed"

// leftOvers says what becomes of the settings that nothing has taken. The first match counts. The patterns are for
// NAME=VALUE, or for PARAMETER:ATTRIBUTE=VALUE.
var leftOvers = []struct {
	level translate.Level
	advice
}{
	{translate.Ignored, advice{"*:TRIGGER=* NOTIF* FEEDBACKPROGRAM=*", "no program is run on events; use cron"}},
	{translate.Ignored, advice{"RMCFG:TYPE=NATIVE* RMCFG:*URL=* RMCFG:RESOURCETYPE=* IDCFG:SERVER=*",
		"no other source is asked for resources or policy; set floating_gres and the parties with qmgr"}},
	{unneeded, advice{"RMPOLLINTERVAL=* DEFER* NODEPOLLFREQUENCY=* JOBAGGREGATIONTIME=* *SYNCTIME=* *PURGETIME=* " +
		"MAXJOBPERITERATION=* MAXSLEEPITERATION=* NODEDOWNSTATEDELAYTIME=* RESERVATIONRETRYTIME=* IDCFG:REFRESH*",
		"the server schedules whenever a job or a node changes"}},
	{unneeded, advice{"SERVER* SCHEDCFG:MODE=* RM* LOG* STAT* CHECKPOINT* TOOLSDIR=* SPOOLDIR=* CLIENT* LOCKFILE=* " +
		"USESYSLOG=* USEDATABASE=* UIMANAGEMENTPOLICY=* MCSOCKETPROTOCOL=* MAILPROGRAM=* ADMINHOST* ADMIN_HOST=* " +
		"DEFAULTDOMAIN=* DISPLAYFLAGS=* PLOT* TRAP* *:ENABLEPROFILING=* ADMINCFG:NAME=* ADMINCFG:SERVICES=ALL " +
		"ADMINCFG:SERVICES=NONE", "the scheduler is part of the server"}},
	{unneeded, advice{"SIM*", "pbsgate simulate has its own options"}},
	{unneeded, advice{"MAXJOB=* MAXNODE=* RESDEPTH=* MAXRSVPERNODE=* SRCFG:DEPTH=*", "no table has a fixed size"}},
	{unneeded, advice{"SRCFG:ACCESS=* SRCFG:PRIORITY=* SRCFG:COMMENT=*", "a reservation always has its nodes"}},
	{unneeded, advice{"AMCFG:TYPE=NONE BANKTYPE=NONE RESCTLPOLICY=ADMINONLY BACKFILLDEPTH=0 NODECFG:*SPEED=*",
		"it changes nothing by itself"}},
	{unneeded, advice{"ENABLEMULTI* ALLOWMULTIREQNODEUSE=TRUE ENABLENEGJOBPRIORITY=TRUE REJECTNEGPRIOJOBS=FALSE " +
		"JOBPRIOACCRUALPOLICY=QUEUEPOLICY ENFORCERESOURCELIMITS=ON RESOURCELIMITPOLICY=*:ALWAYS:CANCEL " +
		"WCVIOLATIONACTION=CANCEL NODEAVAILABILITYPOLICY=DEDICATED NODEAVAILABILITYPOLICY=DEDICATED:PROC " +
		"NODEAVAILABILITYPOLICY=DEDICATED:PROCS USEMACHINESPEED*=FALSE", "it is always so"}},
	{translate.Approximated, advice{"ENABLENEGJOBPRIORITY=*", "a priority below zero counts as it is"}},
	{translate.Approximated, advice{"JOBPRIOACCRUALPOLICY=* JOBPRIOEXCEPTIONS=* USESYSTEMQUEUETIME=*",
		"a job gains priority from when it is first eligible, unless it is past an idle_limit"}},
	{translate.Approximated, advice{"NODEAVAILABILITYPOLICY=*", "a node's room goes by what its jobs asked for"}},
	{translate.Approximated, advice{"RESOURCELIMITPOLICY=* ENFORCERESOURCELIMITS=* *OVERRUN=* WCVIOLATIONACTION=*",
		"a job ends when it passes its walltime or its memory"}},
	{translate.Approximated, advice{"BACKFILL* BF*", "every waiting job is tried for a gap, in order of priority"}},
	{translate.Ignored, advice{"ADMIN*", "the roles are managers and operators, each by user and host"}},
	{translate.Ignored, advice{"RESCTLPOLICY=* RESLIMITPOLICY=*", "only operators make reservations"}},
	{translate.Ignored, advice{"AM* BANK*", "there is no allocation manager; charge from the accounting log"}},
	{translate.Ignored, advice{"*:PRIORITYF=*", "nodes are taken by node_allocation: first, pack or spread"}},
	{translate.Ignored, advice{"*LOAD*=*", "load does not close a node; have the health check test it"}},
	{translate.Ignored, advice{"*POWER*=*", "nodes are not switched off and on"}},
	{translate.Ignored, advice{"*:ADEF=* *:ALIST=*", "a job's account is what it gives with -A; use a submit filter"}},
	{translate.Ignored, advice{"*:MAX* *:OMAX* *:MIN* SYSTEMMAX*", "there is no such limit; docs/policy.md lists them"}},
	{translate.Ignored, advice{"*", "it is misspelt or has no counterpart, and is left out"}},
}

// reportRest gives a finding to each setting that nothing has taken.
func (m *maui) reportRest() {
	for _, s := range m.settings {
		if s.taken {
			continue
		}
		topic := strings.TrimSuffix(s.name+":"+s.attribute, ":") + "=" + s.word()
		for _, row := range leftOvers {
			if text := adviceFor(topic, []advice{row.advice}); text != "" {
				// The value stays out, since a key or a password may be among them.
				m.note(s.at, row.level, strings.TrimRight(s.key, " ="), text)
				break
			}
		}
	}
}

// mauiVerdict counts what did not come over from the scheduler's files.
func (im *importer) mauiVerdict() []string {
	if len(im.Sources.paths[Scheduler]) == 0 {
		return nil
	}
	counts := map[translate.Level]int{}
	for _, r := range im.remarks {
		if slices.Contains(im.Sources.paths[Scheduler], r.file) {
			counts[r.level]++
		}
	}
	return []string{fmt.Sprintf("The scheduler's policy: %d lost, %d approximated.",
		counts[translate.Ignored]+counts[translate.Refused], counts[translate.Approximated])}
}
