package pbs

import (
	"slices"

	"github.com/pbsgate/pbsgate/translate"
)

// Inert returns a finding for each setting that is stored and shown, but that nothing acts on.
// given says whether the user named an attribute, and where.
func (s *Settings) Inert(given func(name string) (translate.Position, bool)) []translate.Finding {
	var findings []translate.Finding
	e := s.Extra()
	asksForCheckpoints := !slices.Contains([]string{"n", "u", "none"}, e.Checkpoint)
	for _, inert := range []struct {
		applies               bool
		name, subject, reason string
	}{
		{asksForCheckpoints, AttrCheckpoint, "-c " + e.Checkpoint, "jobs are not checkpointed"},
		{s.FaultTolerant, AttrFaultTolerant, "-f", "it makes no difference to what happens when a node fails"},
		{true, AttrJobType, "-T " + e.Type, "the site's prologue and epilogue of that name are not run"},
		{true, AttrForwardX11, "-X", "X11 is not forwarded; use ssh -X to the job's host"},
	} {
		if at, named := given(inert.name); named && inert.applies {
			findings = append(findings, translate.Finding{
				Level: translate.Ignored, Position: at, Subject: inert.subject, Reason: inert.reason,
				Cause: translate.OnlyStored, Attribute: inert.name,
			})
		}
	}
	return findings
}
