package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/mauicfg"
)

// PartyDiagnosis writes the table of diagnose -u, -g, -a, -c or -Q, with the settings that hold for each name.
func PartyDiagnosis(w io.Writer, all mauicfg.Parties, kind backends.PartyKind, names []string) {
	row := "%-12s %8s %12s %12s %12s%1s %20s %6s %7s\n"
	switch kind {
	case backends.QOS:
		qosDiagnosis(w, all, names)
		return
	case backends.Queue:
		row = "%-14s %8s %-12s %-12s %12s%1s %-20s %6s %7s\n"
		fmt.Fprint(w, "Class/Queue Status\n\n")
	default:
		fmt.Fprintf(w, "Displaying %s information...\n", kind)
	}
	fmt.Fprintf(w, row+"\n", "Name", "Priority", "Flags", "QDef", "QOSList", "*", "PartitionList", "Target", "Limits")
	for _, name := range names {
		s := all.InForce(backends.Party{Kind: kind, Name: name})
		get := func(setting string) string { return cell(cmp.Or(s.Get(setting), none)) }
		fmt.Fprintf(w, row, cell(name), cmp.Or(s.Get("PRIORITY"), "0"), get("JOBFLAGS"), get("QDEF"), get("QLIST"), "",
			get("PLIST"), shareTarget(s, "0.00"), limitsCell(s))
		for _, setting := range []string{"PDEF", "HOSTLIST", "DEFAULT.FEATURES", "DEFAULT.WCLIMIT"} {
			if s.Get(setting) != "" {
				fmt.Fprintf(w, "  %s=%s\n", setting, get(setting))
			}
		}
	}
}

func limitsCell(s mauicfg.Settings) string { return Line(cmp.Or(s.Limits().String(), none)) }

// shareTarget keeps the sign that follows a floor or a ceiling.
func shareTarget(s mauicfg.Settings, fallback string) string {
	target := s.Get("FSTARGET")
	digits := strings.TrimRight(target, "+-")
	share, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return fallback
	}
	return fmt.Sprintf("%.2f%s", share, target[len(digits):])
}

func qosDiagnosis(w io.Writer, all mauicfg.Parties, names []string) {
	const row = "%-20s%1s %8s %8s %8s %8s %8s %10s %10s %s\n"
	server := all[backends.Party{}]
	fmt.Fprintf(w, "QOS Status\n\nSystem QOS Settings:  QList: %s (Def: %s)  Flags: 0\n\n",
		cell(cmp.Or(server.Get("QLIST"), none)), cell(cmp.Or(server.Get("QDEF"), backends.Default)))
	fmt.Fprintf(w, row+"\n", "Name", "*", "Priority", "QTWeight", "QTTarget", "XFWeight", "XFTarget", "QFlags", "JobFlags",
		"Limits")
	for _, name := range names {
		s := all.InForce(backends.Party{Kind: backends.QOS, Name: name})
		figure := func(setting string) string { return cmp.Or(s.Get(setting), "0") }
		fmt.Fprintf(w, row, cell(name), "", figure("PRIORITY"), figure("QTWEIGHT"), "0", figure("XFWEIGHT"), "0.00",
			cmp.Or(s.Get("QFLAGS"), none), none, limitsCell(s))
		for i, title := range []string{"Users:", "Groups:", "Accounts:", "Classes:"} {
			kind := backends.PartyKinds[i]
			admitted := slices.DeleteFunc(all.Names(kind), func(other string) bool {
				s := all.InForce(backends.Party{Kind: kind, Name: other})
				return s.Get("QDEF") != name && !slices.Contains(strings.Split(s.Get("QLIST"), ":"), name)
			})
			if len(admitted) > 0 {
				fmt.Fprintf(w, "  %-9s %s\n", title, Line(strings.Join(admitted, " ")))
			}
		}
	}
}
