package importer

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// flagEffect is what one of the flags of a party becomes. One with a kind is only for that kind.
type flagEffect struct {
	words            string
	kind             api.Kind
	attribute, value string
}

var flagEffects = []flagEffect{
	{"PREEMPTOR", "", config.AttrPreemptor, "True"},
	{"PREEMPTEE", "", config.AttrPreemptible, "True"},
	{"NOBF", "", config.AttrNoBackfill, "True"},
	{"NORESERVATION", "", config.AttrNoReservation, "True"},
	{"DEDICATED DEDICATEDNODE", api.Queue, config.AttrResourcesDefault + ".naccesspolicy", "singlejob"},
	{"IGNUSER", api.QOS, config.AttrExemptFrom, "user"},
	{"IGNGROUP", api.QOS, config.AttrExemptFrom, "group"},
	{"IGNACCOUNT", api.QOS, config.AttrExemptFrom, "account"},
	{"IGNCLASS", api.QOS, config.AttrExemptFrom, "queue"},
	{"IGNSYSTEM", api.QOS, config.AttrExemptFrom, "server"},
	{"IGNALL", api.QOS, config.AttrExemptFrom, "user,group,account,queue,server"},
	{"IGNJOBPERUSER IGNMAXJOB", api.QOS, config.AttrOverrideLimit + ".jobs", config.Unlimited},
	{"IGNPROCPERUSER IGNMAXPROC", api.QOS, config.AttrOverrideLimit + ".cores", config.Unlimited},
	{"IGNNODEPERUSER IGNMAXNODE", api.QOS, config.AttrOverrideLimit + ".nodes", config.Unlimited},
	{"IGNPSPERUSER IGNMAXPS", api.QOS, config.AttrOverrideLimit + ".core_seconds", config.Unlimited},
	{words: "RESTARTABLE RESTARTPREEMPT NONE"},
}

func (m *maui) flags() {
	for _, s := range m.each(allParties, "FLAGS QFLAGS JOBFLAGS") {
		for _, flag := range s.list() {
			m.flag(s, strings.ToUpper(flag))
		}
	}
	policies := []option{
		{"REQUEUE", "requeue", ""}, {"SUSPEND", "suspend", ""}, {"CANCEL", "cancel", ""},
		{"CHECKPOINT", "requeue", "jobs are not checkpointed, so a victim is requeued"},
		{"OVERCOMMIT", "suspend", "jobs do not share cores, so a victim is suspended"},
	}
	if s := m.take("PREEMPTPOLICY", ""); s.isGiven() {
		m.setServer(s, config.AttrPreemptPolicy, m.pick(s, policies))
	}
	for _, s := range m.each(allParties, "PREEMPTPOLICY") {
		m.putAll(s, config.AttrPreemptPolicy, m.pick(s, policies))
	}
}

func (m *maui) flag(s *setting, flag string) {
	i := slices.IndexFunc(flagEffects, func(e flagEffect) bool {
		return isAmong(flag, e.words) && (e.kind == "" || e.kind == s.owner().kind)
	})
	if i < 0 {
		m.note(s.at, translate.Ignored, s.key+flag, "this flag has no counterpart, and is left out")
		return
	}
	switch effect := flagEffects[i]; effect.attribute {
	case "":
	case config.AttrExemptFrom:
		for _, qos := range m.subjects(s) {
			m.extend(s, qos, effect.attribute, effect.value)
		}
	default:
		m.putAll(s, effect.attribute, effect.value)
	}
	isOnJobs := func(other *setting) bool { return strings.HasPrefix(other.name, "SYSTEMMAX") }
	if isAmong(flag, "IGNSYSTEM IGNALL") && slices.ContainsFunc(m.settings, isOnJobs) {
		m.note(s.at, translate.Ignored, s.key+flag, "the server's resources_max holds for this QOS too")
	}
}

// shieldFromDefaultQOS undoes what a QOS would inherit here. Under Maui it had only the limits of DEFAULT.
func (m *maui) shieldFromDefaultQOS() {
	inherited := attributesIn(m.config, object{api.QOS, backends.Default})
	for _, qos := range m.config.Parties(api.QOS) {
		for name, neutral := range map[string]string{
			config.AttrPriority: "0", config.AttrWaitWeight: "0", config.AttrExpansionWeight: "0",
			config.AttrPreemptor: "False", config.AttrPreemptible: "False",
			config.AttrNoBackfill: "False", config.AttrNoReservation: "False",
		} {
			if inherited.Get(name) != "" && qos.Describe().Get(name) == "" {
				m.set(place{file: m.path}, api.QOS, qos.Name, name, neutral)
			}
		}
	}
}
