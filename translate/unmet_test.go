package translate

import "testing"

func refusalsOf(t *testing.T, list, mapped string) []Finding {
	t.Helper()
	request, _, err := Parse(resourceList(list), Torque)
	if err != nil {
		t.Fatalf("%s: %v", list, err)
	}
	return request.Refusals(func(name string) bool { return name == mapped })
}

func TestDecisiveWordsThatNothingHonoursAreRefused(t *testing.T) {
	for list, subject := range map[string]string{
		"nodeset=ONEOF:FEATURE:a:b":      "nodeset=ONEOF:FEATURE:a:b",
		"arch=ppc64":                     "arch=ppc64",
		"retrycount=3":                   "retrycount=3",
		"deadline=12:00":                 "deadline=12:00",
		"flags=besteffort":               "besteffort",
		"hostlist=n1+n2*":                "hostlist=n1+n2*",
		"hostlist=n1:4":                  "n1:4",
		"host=n1,hostlist=n2":            "host=n1",
		"feature=(a|b)!c":                "(a|b)!c",
		"excludenodes=n[1-":              "excludenodes=n[1-",
		"naccesspolicy=alone":            "naccesspolicy=alone",
		"nodes=2,select=3:ncpus=2":       "select=3:ncpus=2",
		"select=2,place=group=rack":      "group=rack",
		"select=1:excludenodes=n1":       "excludenodes=n1",
		"gres=gpu:k80:1":                 "gres=gpu:k80:1",
		"nodes=1:gpus=1,gpus=2":          "gpus=2",
		"-L=tasks=1:place=node=2":        "place=node=2",
		"-W x=exludenodes:n1":            "-W x=exludenodes:n1",
		"-W x=NODESET:ONEOF:FEATURE:a":   "nodeset=ONEOF:FEATURE:a",
		"feature=fast,-W x=feature:slow": "feature=fast",
	} {
		if got := refusalsOf(t, list, ""); len(got) != 1 || got[0].Subject != subject || got[0].Level != Refused {
			t.Errorf("%s: got %v, want a refusal of %s", list, got, subject)
		}
	}
}

func TestHarmlessAndMappedWordsPass(t *testing.T) {
	for _, list := range []string{
		"arch=linux", "other=x", "pref=fast", "flags=restartable", "nodes=2:gpus=1,gpus=2", "opsys=sles",
	} {
		if got := refusalsOf(t, list, "opsys"); got != nil {
			t.Errorf("%s: got %v, want no refusal", list, got)
		}
	}
}
