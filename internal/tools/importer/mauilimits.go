package importer

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/translate"
)

var (
	limitName = regexp.MustCompile(
		`^(O?)MAX(I?)(JOB|PROC|NODE|MEM|PS|WC|PE|GRES|GPU)S?(QUEUED)?(?:PER(USER|GROUP|ACCOUNT))?$`)
	oldLimitName = regexp.MustCompile(`^MAX(JOB|JOBQUEUED|NODE|PE|PROC|PROCSECOND)PER(USER|GROUP|ACCOUNT)$`)
	mauiMeasures = map[string]quota.Measure{
		"JOB": quota.Jobs, "PROC": quota.Cores, "PE": quota.Cores, "NODE": quota.Nodes, "MEM": quota.Memory,
		"PS": quota.CoreSeconds, "WC": quota.Seconds, "GRES": quota.GPUs, "GPU": quota.GPUs,
	}
)

// noLimit lifts a default. Maui writes it as -1, and takes 0 for a limit that is not set.
const noLimit = math.MaxInt64

// limitSlot is the place of one limit in the table.
type limitSlot struct {
	owner, per object
	// attribute is limit, idle_limit or override_limit.
	attribute string
	measure   quota.Measure
	// equivalents marks MAXPE, which holds beside MAXPROC.
	equivalents bool
}

type limit struct {
	from       *setting
	soft, hard int64
}

// limits keeps the last setting of each limit. One of Torque's own holds beside it.
func (m *maui) limits() {
	var slots []limitSlot
	limits := map[limitSlot]limit{}
	for _, s := range slices.Concat(m.oldLimits(), m.settings) {
		slot, amounts, isLimit := m.slotOf(s)
		if !isLimit {
			continue
		}
		s.taken = true
		l, ok := m.readLimit(s, slot.measure, amounts)
		if _, known := limits[slot]; ok && !known {
			slots = append(slots, slot)
		}
		if ok {
			limits[slot] = l
		}
	}
	for _, slot := range slots {
		l, twin := limits[slot], slot
		twin.equivalents = !slot.equivalents
		if slot.equivalents && l.hard != 0 {
			m.remark(l.from, translate.Approximated, "it became a limit on cores, in which memory does not count")
		}
		if l.hard == 0 {
			m.remark(l.from, unneeded, "Maui took 0 for no setting, and -1 for no limit")
		} else if other := limits[twin]; other.hard == 0 || other.hard >= l.hard {
			m.putLimit(slot, l)
		}
	}
}

// oldLimits turns MAXJOBPERUSERCOUNT and its kin into settings for DEFAULT.
func (m *maui) oldLimits() (limits []*setting) {
	for _, s := range m.settings {
		stem := strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(s.name, "S"), "COUNT"), "POLICY")
		parts := oldLimitName.FindStringSubmatch(stem)
		if parts == nil || s.taken || (s.index != "" && s.index != "0") {
			continue
		}
		policy, soft, hard := m.take(stem+"POLICY", "ON"), m.take("S"+stem+"COUNT", ""), m.take(stem+"COUNT "+stem, "")
		l := *hard
		if !hard.isGiven() {
			l = *soft
		}
		if !policy.isTrue() || !l.isGiven() {
			continue
		}
		l.name, l.index, l.attribute = parts[2]+"CFG", backends.Default, "MAX"+strings.Replace(parts[1], "ROCSECOND", "S", 1)
		if soft.isGiven() {
			l.value = soft.value + "," + cmp.Or(hard.value, "-1")
		}
		limits = append(limits, &l)
	}
	return limits
}

// slotOf fails for a setting that is no limit, or one that has no counterpart.
func (m *maui) slotOf(s *setting) (slot limitSlot, amounts string, ok bool) {
	parts := limitName.FindStringSubmatch(s.attribute)
	if parts == nil || kindNamed(s.name) == "" {
		return slot, "", false
	}
	overrides, isIdle, word := parts[1] != "", parts[2]+parts[4] != "", parts[3]
	slot = limitSlot{owner: s.owner(), attribute: config.AttrLimit, measure: mauiMeasures[word], equivalents: word == "PE"}
	amounts, qualifiers := s.value, s.qualifiers
	if word == "GRES" {
		resource, rest, _ := strings.Cut(amounts, ":")
		if len(qualifiers) > 0 && rest == "" {
			resource, rest, qualifiers = qualifiers[0], amounts, qualifiers[1:]
		}
		if amounts = rest; !isAmong(strings.ToUpper(resource), "GPU GPUS") {
			return slot, "", false
		}
	}
	if per := parts[5] + strings.Join(qualifiers, ","); per != "" {
		kind, name, _ := strings.Cut(per, ":")
		slot.per = object{kindNamed(strings.ToUpper(kind)), cmp.Or(name, backends.Default)}
		if slot.per.kind == "" || slot.per.kind == api.Server || slot.per.kind == slot.owner.kind {
			return slot, "", false
		}
	}
	if overrides {
		slot.attribute = config.AttrOverrideLimit
		return slot, amounts, slot.owner.kind == api.QOS && slot.per.kind == "" && !isIdle
	}
	if isIdle {
		slot.attribute = config.AttrIdleLimit
	}
	// No queue is named DEFAULT, but the other party, or the server, can count each queue's jobs apart.
	if slot.owner == (object{api.Queue, backends.Default}) {
		slot.owner, slot.per = cmp.Or(slot.per, theServer), slot.owner
	}
	return slot, amounts, true
}

func (m *maui) readLimit(s *setting, measure quota.Measure, amounts string) (limit, bool) {
	first, second, isPair := strings.Cut(amounts, ",")
	if !isPair {
		second = first
	}
	soft, isSoftGood := mauiAmount(measure, first)
	hard, isHardGood := mauiAmount(measure, second)
	if !isSoftGood || !isHardGood {
		m.remark(s, translate.Refused, "give a whole number, or a soft and a hard one with a comma between")
	}
	return limit{s, soft, hard}, isSoftGood && isHardGood
}

// mauiAmount gives memory in megabytes.
func mauiAmount(measure quota.Measure, text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case (err == nil && n < 0) || isAmong(strings.ToUpper(text), "UNLIMITED INFINITY"):
		return noLimit, true
	case err == nil:
		return n, true
	case measure == quota.Memory:
		bytes, ok := translate.Amount("mem", text)
		return bytes >> 20, ok
	case measure == quota.Seconds || measure == quota.CoreSeconds:
		return secondsIn(text)
	}
	return 0, false
}

func (m *maui) putLimit(slot limitSlot, l limit) {
	key := "." + slot.measure.String()
	if slot.per.kind != "" {
		if !m.checkName(l.from, slot.per.name) {
			return
		}
		key += strings.TrimSuffix("."+string(slot.per.kind)+"."+slot.per.name, "."+backends.Default)
	}
	spell := func(amount int64) string {
		switch {
		case amount == noLimit:
			return config.Unlimited
		case slot.measure == quota.Memory:
			return strconv.FormatInt(amount, 10) + "mb"
		}
		return strconv.FormatInt(amount, 10)
	}
	for _, o := range m.resolve(l.from, slot.owner) {
		m.put(l.from, o, slot.attribute+key, spell(l.hard))
		switch {
		case l.soft == 0 || l.soft >= l.hard:
		case slot.attribute == config.AttrLimit:
			m.put(l.from, o, config.AttrSoftLimit+key, spell(l.soft))
		default:
			m.remark(l.from, translate.Approximated, "an "+slot.attribute+" has no soft form, so the hard one is taken")
		}
	}
}
