package text

import "testing"

func TestCellIsNeverAFormula(t *testing.T) {
	for in, want := range map[string]string{
		"run-1": "run-1", "": "", "=1+1": "'=1+1", "\t@SUM(A1)": "' @SUM(A1)", "a;-2": "a;'-2", `a;"+2`: `a;'"+2`,
	} {
		if got := Cell(in); got != want {
			t.Errorf("Cell(%q) = %q, want %q", in, got, want)
		}
	}
}
