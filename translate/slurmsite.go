package translate

import (
	"fmt"
	"slices"
	"strings"
)

// What a site resource can be mapped to on Slurm. Gres and license may be followed by "/NAME".
const (
	toIgnore      = "ignore"
	toRefuse      = "refuse"
	toConstraint  = "constraint"
	toGres        = "gres"
	toLicense     = "license"
	toQOS         = "qos"
	toPartition   = "partition"
	toReservation = "reservation"
	toAccount     = "account"
)

// CheckSlurmTarget says whether target can stand on the right of an entry in [SlurmSite.Resources].
func CheckSlurmTarget(target string) error {
	targets := []string{toIgnore, toRefuse, toConstraint, toGres, toLicense, toQOS, toPartition, toReservation, toAccount}
	kind, name, named := strings.Cut(target, "/")
	if !slices.Contains(targets, kind) || (named && (name == "" || (kind != toGres && kind != toLicense))) {
		return fmt.Errorf("map a resource to one of %s, or to gres/NAME or license/NAME", strings.Join(targets, ", "))
	}
	return nil
}
