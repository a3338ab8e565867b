package cli

import "slices"

// Filtered returns a new list of the entries that pass a test.
func Filtered[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(entry T) bool { return !keep(entry) })
}
