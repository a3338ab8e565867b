package slurm

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

// firstRemoteNode returns the name of a node that is another host, or nothing.
func firstRemoteNode(ctx context.Context, restURL string, nodes []rest.Node) string {
	service, err := url.Parse(restURL)
	slurmIsHere := err == nil && (service.Scheme == "unix" || isThisHost(ctx, service.Hostname()))
	for _, node := range nodes {
		// To Slurm, a loopback address is its own host.
		address := cmp.Or(node.Address, node.Name)
		if !hasOwnName(node.Name) && (!isThisHost(ctx, address) || (!slurmIsHere && isLoopback(ctx, address))) {
			return node.Name
		}
	}
	return ""
}

func hasOwnName(host string) bool {
	own, _ := os.Hostname()
	own, _, _ = strings.Cut(own, ".")
	host, _, _ = strings.Cut(host, ".")
	return strings.EqualFold(own, host)
}

// addressesOf returns none for a name that cannot be looked up.
func addressesOf(ctx context.Context, host string) []net.IP {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupIP(ctx, "ip", host)
	return addresses
}

func isLoopback(ctx context.Context, host string) bool {
	return slices.ContainsFunc(addressesOf(ctx, host), net.IP.IsLoopback)
}

func isThisHost(ctx context.Context, host string) bool {
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addressesOf(ctx, host), func(ip net.IP) bool {
		return ip.IsLoopback() || slices.ContainsFunc(own, func(address net.Addr) bool {
			network, ok := address.(*net.IPNet)
			return ok && network.IP.Equal(ip)
		})
	})
}
