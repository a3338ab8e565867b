package audit

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// addFields adds the path and the type of each value in a document.
func addFields(fields map[string]bool, path string, value any) {
	fields[fmt.Sprintf("%s (%T)", path, value)] = true
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			addFields(fields, path+"."+name, member)
		}
	case []any:
		for _, entry := range value {
			addFields(fields, path+"[]", entry)
		}
	}
}

// The reports in testdata must never be written anew. Other programs read them, so within a version a report may gain
// fields, but none may go or change its type.
func TestReportsKeepTheFieldsOfTheirFirstVersion(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.CopyIn("../../examples/migration/scripts/smoke.pbs", "smoke.pbs")
	c.CopyIn("../../examples/migration/torque/server_priv/accounting/20240301", "20240301")
	fieldsOf := func(report []byte) map[string]bool {
		var document any
		c.Check(json.Unmarshal(report, &document))
		fields := map[string]bool{}
		addFields(fields, "", document)
		return fields
	}
	for command, operands := range map[string]string{
		"audit": "smoke.pbs 20240301", "simulate": "20240301", "conformance": "run qsub/silent",
	} {
		stored, err := os.ReadFile("testdata/" + command + "1.json")
		report := c.Run("pbsgate " + command + " " + operands + " --format json")
		c.Check(err)
		present := fieldsOf([]byte(report.Stdout))
		for field := range fieldsOf(stored) {
			if !present[field] {
				t.Errorf("the report of %s has lost %s", command, field)
			}
		}
	}
}
