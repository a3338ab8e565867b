package translate

import (
	"fmt"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func withGPUs(g Group, gpus int) []Group {
	g.GPUs = gpus
	return []Group{g}
}

func TestGenerics(t *testing.T) {
	for _, tt := range []struct {
		name, in string
		want     []string
	}{
		{"Moab's forms", "gres=a+2%b:3%c@4%d,software=e+5",
			[]string{"a:2 gres", "b:3 gres", "c:4 gres", "d:1 gres", "e:5 software"}},
		{"GPUs are not generic", "gres=gpu+2%a", []string{"a:1 gres"}},
		{"custom resources that are counts", "select=1:fpga=2:model=x,ansys=4,jobfs=1gb",
			[]string{"fpga:2 fpga", "ansys:4 ansys"}},
		{"Torque's mics", "nodes=1:mics=2", []string{"mics:2 mics"}},
		{"names that happen to be numbers", "qos=1,advres=2,partition=3", nil},
		{"the largest count of a name", "select=a=1+a=3,gres=a+2", []string{"a:3 a"}},
		{"zero is nothing", "gres=a+0,select=b=0", nil},
		{"a malformed list is nothing", "gres=a%5", nil},
	} {
		t.Run(tt.name, func(t *testing.T) {
			request, _, err := Parse(resourceList(tt.in), Torque)
			testbed.Check(t, err)
			var got []string
			for _, g := range request.Generics() {
				got = append(got, fmt.Sprintf("%s:%d %s", g.Name, g.Count, g.Source.Name))
			}
			testbed.Equal(t, tt.in, tt.want, got)
		})
	}
}

func TestGPUsInGres(t *testing.T) {
	gres := func(value string) Resource { return Resource{Name: "gres", Value: value} }
	checkParse(t, Torque, []parseCase{
		{"nodes=2,gres=gpu+2", Request{Groups: withGPUs(onHosts(2, 1), 2), GPUGres: gres("gpu+2")}, ""},
		{"gres=a%GPU", Request{Groups: withGPUs(anywhere(1, 1), 1), GPUGres: gres("a%GPU"), Site: resourceList("gres=a%GPU")},
			""},
		{"gres=gpu:a100:2", Request{Groups: withGPUs(anywhere(1, 1), 2), GPUGres: gres("gpu:a100:2")},
			"approximated gres=gpu:a100:2"},
		{"gpus=1,gres=gpu+2%a", Request{Groups: withGPUs(anywhere(1, 1), 1), Site: resourceList("gres=gpu+2%a")},
			"ignored gpu"},
	})
}
