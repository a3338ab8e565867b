package cgroup

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/base/hostrange"
)

// read returns nothing for a file that this kernel lacks.
func read(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(text))
}

func words(dir, name string) []string { return strings.Fields(read(dir, name)) }

// counter reads one line of a file of "key number" lines.
func counter(dir, name, key string) (n int64) {
	all := words(dir, name)
	if i := slices.Index(all, key); i >= 0 && i+1 < len(all) {
		n, _ = strconv.ParseInt(all[i+1], 10, 64)
	}
	return n
}

func write(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value + "\n")
	return errors.Join(err, file.Close())
}

func lock(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// parseList reads the kernel's lists, such as "0-3,8".
func parseList(text string) (list []int) {
	numbers, _ := hostrange.Expand("["+text+"]", math.MaxUint16)
	for _, number := range numbers {
		n, _ := strconv.Atoi(number)
		list = append(list, n)
	}
	return list
}

func formatList(list []int) string {
	parts := make([]string, len(list))
	for i, n := range list {
		parts[i] = strconv.Itoa(n)
	}
	return strings.Join(parts, ",")
}
