package pbs

import (
	"fmt"
	"slices"
	"strings"
)

// The values of the attribute "dialect".
const (
	TorqueDialect      = "torque"
	ProDialect         = "pbspro"
	GridEngineDialect  = "gridengine"
	LSFDialect         = "lsf"
	SlurmDialect       = "slurm"
	LoadLevelerDialect = "loadleveler"
	NQSDialect         = "nqs"
	CondorDialect      = "htcondor"
)

// DialectVariable overrides the server's attribute "dialect" for one user or tool.
const DialectVariable = "PBSGATE_DIALECT"

// Dialects returns the names of all dialects.
func Dialects() []string {
	return []string{
		TorqueDialect, ProDialect, GridEngineDialect, LSFDialect, SlurmDialect, LoadLevelerDialect, NQSDialect,
		CondorDialect,
	}
}

// DialectNamed returns the dialect that a value of [DialectVariable] stands for.
func DialectNamed(value string) string { return strings.ToLower(strings.TrimSpace(value)) }

// CheckDialect refuses a misspelt value of [DialectVariable], which would otherwise count as none.
func CheckDialect(value string) error {
	if named := DialectNamed(value); named != "" && !slices.Contains(Dialects(), named) {
		return fmt.Errorf("%s=%q: the dialects are %s", DialectVariable, value, strings.Join(Dialects(), ", "))
	}
	return nil
}

// IsPBS reports whether a dialect is Torque's or PBS Pro's. So is none.
func IsPBS(dialect string) bool {
	return dialect == "" || dialect == TorqueDialect || dialect == ProDialect
}
