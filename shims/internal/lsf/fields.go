package lsf

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// maxWidth bounds a column.
const maxWidth = 4096

// field is something that -o can show. Its value is empty if the job has none.
type field struct {
	// names has the field's own, and then its aliases.
	names string
	// width is the one for "NAME:".
	width int
	value func(*call, job) string
}

func fields() []field {
	plain := func(value func(job) string) func(*call, job) string {
		return func(_ *call, j job) string { return value(j) }
	}
	attribute := func(name string) func(*call, job) string { return plain(func(j job) string { return j.get(name) }) }
	date := func(at func(job) int64) func(*call, job) string {
		return func(c *call, j job) string { return c.date(shortLayout, at(j)) }
	}
	amount := func(prefix, resource string, format func(int64) string) func(*call, job) string {
		return plain(func(j job) string {
			if n, set := j.Attributes.Amount(prefix, resource); set {
				return format(n)
			}
			return ""
		})
	}
	seconds := func(n int64) string { return fmt.Sprintf("%d second(s)", n) }
	minutes := func(n int64) string { return fmt.Sprintf("%.1f", float64(n)/60) }
	return []field{
		{"jobid id", 7, plain(func(j job) string { return strconv.FormatInt(j.id.Seq, 10) })},
		{"jobindex", 8, plain(func(j job) string { return strconv.FormatInt(max(j.id.Index, 0), 10) })},
		{"stat", 5, plain(func(j job) string { return string(j.state()) })},
		{"user", 7, plain(func(j job) string { return j.User })},
		{"queue", 10, plain(func(j job) string { return j.Queue })},
		{"job_name name", 10, plain(job.name)},
		{"job_description description", 17, plain(func(j job) string { return string(j.words().Description) })},
		{"job_group group", 10, plain(func(j job) string { return string(j.words().Group) })},
		{"dependency", 15, plain(func(j job) string { return string(j.words().Dependency) })},
		{"combined_resreq cresreq", 20, plain(func(j job) string { return string(j.words().Requirements) })},
		{"effective_resreq eresreq", 17, plain(func(j job) string { return string(j.words().Requirements) })},
		{"proj_name proj project", 11, plain(job.project)},
		{"from_host", 11, attribute(pbs.AttrSubmitHost)},
		{"exec_host", 11, plain(func(j job) string { return strings.Join(j.hosts(), ":") })},
		{"first_host", 11, plain(job.firstHost)},
		{"nexec_host", 10, plain(func(j job) string { return pbs.NonZero(len(j.shares())) })},
		{"slots nalloc_slot", 5, plain(func(j job) string { return pbs.NonZero(j.slots() * min(len(j.shares()), 1)) })},
		{"nreq_slot min_req_proc", 10, plain(func(j job) string { return pbs.NonZero(j.slots()) })},
		{"submit_time", 15, date(job.submitted)},
		{"start_time", 15, date(job.started)},
		{"finish_time", 16, date(job.ended)},
		{"run_time", 15, plain(func(j job) string { return seconds(j.ran()) })},
		{"pend_time", 12, plain(func(j job) string { return strconv.FormatInt(j.waited(), 10) })},
		{"cpu_used", 10, amount(pbs.UsedPrefix, "cput", seconds)},
		{"runtimelimit rtlimit", 12, amount(pbs.ResourcePrefix, "walltime", minutes)},
		{"max_mem", 15, amount(pbs.UsedPrefix, "mem", megabytes)},
		{"mem", 15, amount(pbs.UsedPrefix, "mem", megabytes)},
		{"memlimit", 10, amount(pbs.ResourcePrefix, "mem", scaled)},
		{"exit_code", 10, plain(func(j job) string { return pbs.NonZero(j.ending().code) })},
		{"exit_reason", 50, plain(func(j job) string { return j.ending().reason })},
		{"pend_reason", 11, plain(job.whyWaiting)},
		{"sub_cwd", 10, attribute(pbs.AttrWorkDir)},
		{"exec_cwd", 10, plain(job.startFolder)},
		{"output_file", 10, plain(func(j job) string { return j.file(pbs.AttrOutputPath) })},
		{"error_file", 10, plain(func(j job) string { return j.file(pbs.AttrErrorPath) })},
		{"pids", 20, attribute(pbs.AttrSessionID)},
	}
}

func megabytes(bytes int64) string { return fmt.Sprintf("%d Mbytes", (bytes+1<<20-1)>>20) }

// scaled writes a size such as 15.4G.
func scaled(bytes int64) string {
	amount, units := float64(bytes)/(1<<20), "MGT"
	for amount >= 1024 && len(units) > 1 {
		amount, units = amount/1024, units[1:]
	}
	return strings.TrimSuffix(strconv.FormatFloat(amount, 'f', 1, 64), ".0") + units[:1]
}

// column is a field in a layout. A width of zero fits any value, and a negative one aligns it on the right.
type column struct {
	field
	title string
	width int
}

type layout struct {
	columns   []column
	delimiter string
}

// layoutOf reads -o, or else the variable that stands for it. It returns nil for the usual table.
func layoutOf(line commandLine) (*layout, error) {
	format := line.options["-o"]
	if !line.has("-o", "-w", "-W", "-l", "-UF", "-A") {
		format = os.Getenv("LSB_BJOBS_FORMAT")
	}
	if strings.TrimSpace(format) == "" {
		if line.has("-json", "-o") {
			return nil, errors.New("name the fields with -o")
		}
		return nil, nil
	}
	l := &layout{delimiter: " "}
	delimiter := regexp.MustCompile(`(?i)\bdelimiter\s*=\s*(?:'([^']*)'|"([^"]*)"|(\S))`)
	if found := delimiter.FindStringSubmatch(format); found != nil {
		l.delimiter, format = cmp.Or(found[1:]...), strings.Replace(format, found[0], "", 1)
	}
	byName := map[string]field{}
	for _, f := range fields() {
		for name := range strings.FieldsSeq(f.names) {
			byName[name] = f
		}
	}
	for word := range strings.FieldsSeq(format) {
		name, size, isSized := strings.Cut(word, ":")
		f, known := byName[strings.ToLower(name)]
		width, err := strconv.Atoi(size)
		switch {
		case !known:
			return nil, fmt.Errorf("<%.80s> in the format string is not a valid field name", name)
		case size == "-":
			width = -f.width
		case size == "" && isSized:
			width = f.width
		case isSized && err != nil || width > maxWidth || width < -maxWidth:
			return nil, fmt.Errorf("<%.80s> in the format string has no width from 1 to %d", word, maxWidth)
		}
		l.columns = append(l.columns, column{f, strings.ToUpper(strings.Fields(f.names)[0]), width})
	}
	return l, nil
}

func (col column) fit(value string) string {
	if col.width == 0 {
		return value
	}
	width := max(col.width, -col.width)
	if col.title == "JOB_NAME" && value != col.title {
		value = keepEnd(value, width)
	}
	return fmt.Sprintf("%*.*s", -col.width, width, value)
}

func (c *call) printFields(l *layout, jobs []job, withTitles bool) {
	printRow := func(cell func(column) string) {
		cells := make([]string, len(l.columns))
		for i, col := range l.columns {
			cells[i] = col.fit(text.Printable(cell(col)))
		}
		c.Printf("%s\n", strings.Join(cells, l.delimiter))
	}
	if withTitles {
		printRow(func(col column) string { return col.title })
	}
	for _, j := range jobs {
		printRow(func(col column) string { return cmp.Or(col.value(c, j), "-") })
	}
}

// printJSON keeps LSF's order of keys and its spacing, which scripts match.
func (c *call) printJSON(l *layout, jobs []job, unknown []operand) {
	var records []string
	member := func(key, value string) string {
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(text.Printable(value)) // A string cannot fail.
		return `      "` + key + `":` + strings.TrimSuffix(quoted.String(), "\n")
	}
	add := func(members ...string) { records = append(records, "\n    {\n"+strings.Join(members, ",\n")+"\n    }") }
	for _, j := range jobs {
		var members []string
		for _, col := range l.columns {
			members = append(members, member(col.title, col.value(c, j)))
		}
		add(members...)
	}
	for _, o := range unknown {
		add(member("JOBID", o.String()), member("ERROR", fmt.Sprintf("Job <%v> is not found", o)))
	}
	const form = "{\n  \"COMMAND\":\"bjobs\",\n  \"JOBS\":%d,\n  \"RECORDS\":[%s\n  ]\n}\n"
	c.Printf(form, len(records), strings.Join(records, ","))
}
