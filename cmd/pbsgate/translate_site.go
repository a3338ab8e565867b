package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/config"
	"github.com/pbsgate/pbsgate/internal/home"
	"github.com/pbsgate/pbsgate/internal/preview"
	"github.com/pbsgate/pbsgate/internal/server"
)

// fetchSite fills in what the server says about a backend and about the site's conventions.
func fetchSite(ctx context.Context, name string, o *preview.Options) (err error) {
	client := api.NewClient(home.ForClient())
	client.Patience = 0
	defer client.Close()
	objects := map[api.Kind][]api.Object{}
	for _, kind := range []api.Kind{api.Server, api.Backend, api.Queue, api.Node} {
		listed, err := client.Objects(ctx, kind)
		if err != nil {
			return fmt.Errorf("--backend needs a running server: %w", err)
		}
		objects[kind] = listed.Objects
	}
	i := slices.IndexFunc(objects[api.Backend], func(o api.Object) bool { return o.Name == name })
	if i < 0 {
		return fmt.Errorf("the server has no Slurm backend %q; it has %s", name, names(objects[api.Backend]))
	}
	backend := objects[api.Backend][i].Attributes
	o.Site = server.SlurmOptions(config.Backend{
		Partition: backend.Get("partition"), GPUPartition: backend.Get("gpu_partition"), UnknownResources: backend.Get("unknown_resources"),
		FeatureMap: backend.Members("feature_map"), AccountMap: backend.Members("account_map"),
		QOSMap: backend.Members("qos_map"), ResourceMap: backend.Members("resource_map"),
	}).Site
	o.Site.IsFeature = func(word string) bool {
		return slices.ContainsFunc(objects[api.Node], func(node api.Object) bool {
			return node.Attributes.Get("backend") == name && slices.Contains(node.Attributes.Members("properties"), word)
		})
	}
	defaults := objects[api.Server][0].Attributes
	partitions := map[string]string{}
	for _, queue := range objects[api.Queue] {
		if cmp.Or(queue.Attributes.Get("backend"), defaults.Get("default_backend")) == name {
			partitions[queue.Name] = queue.Attributes.Get("partition")
		}
	}
	partitions[""] = partitions[defaults.Get("default_queue")]
	o.Partitions = partitions
	o.Conventions, err = config.ConventionsOf(defaults)
	return err
}
