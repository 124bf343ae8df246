package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

// entry is a result as the page shows it. The entries are kept as JSON beside the page, so that a
// run of some rows leaves the others as they were.
type entry struct {
	Name  string   `json:"name"`
	Table table    `json:"table"`
	Title string   `json:"title"`
	Cells []string `json:"cells"`
	// Ratio, Must and Goal are set for the rows of the chart.
	Ratio float64 `json:"ratio,omitempty"`
	Must  float64 `json:"must,omitempty"`
	Goal  float64 `json:"goal,omitempty"`
}

func entryOf(r result) entry {
	e := entry{Name: r.name(), Table: r.table, Title: r.title, Cells: r.cells()}
	if ratio, known := r.ratio(); known && r.target == timesBetter {
		e.Ratio, e.Must, e.Goal = ratio, r.must, r.goal
	}
	return e
}

// merge puts the results in place of the entries of the same names, and new ones at the end.
func merge(entries []entry, results []result) []entry {
	for _, r := range results {
		if i := slices.IndexFunc(entries, func(e entry) bool { return e.Name == r.name() }); i >= 0 {
			entries[i] = entryOf(r)
		} else {
			entries = append(entries, entryOf(r))
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.Table, b.Table) })
	return entries
}

// markdownTable leaves out the columns that are empty in every row.
func markdownTable(t table, entries []entry) string {
	header := columns(t)
	lines := [][]string{{"Work"}, {"---"}}
	entries = slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.Table != t })
	for _, e := range entries {
		lines = append(lines, []string{strings.ReplaceAll(e.Title, "|", `\|`)})
	}
	for column := range header {
		if slices.ContainsFunc(entries, func(e entry) bool { return e.Cells[column] != "" }) {
			lines[0], lines[1] = append(lines[0], header[column]), append(lines[1], "---:")
			for i, e := range entries {
				lines[i+2] = append(lines[i+2], strings.Replace(e.Cells[column], string(missed), "**missed**", 1))
			}
		}
	}
	var text strings.Builder
	for _, cells := range lines {
		text.WriteString("| " + strings.Join(cells, " | ") + " |\n")
	}
	return text.String()
}

// fill replaces what stands between <!-- bench:NAME --> and the next <!-- /bench -->.
func fill(page, name, content string) (string, error) {
	opening, closing := "<!-- bench:"+name+" -->", "<!-- /bench -->"
	before, rest, opened := strings.Cut(page, opening)
	_, after, closed := strings.Cut(rest, closing)
	if !opened || !closed {
		return "", fmt.Errorf("the page needs the lines %s and %s", opening, closing)
	}
	return before + opening + "\n\n" + content + "\n" + closing + after, nil
}

func describeMachine() string {
	parts := []string{fmt.Sprintf("%d cores, %s/%s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)}
	info, _ := os.ReadFile("/proc/cpuinfo") // other systems go without the model
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); model != nil {
		parts = append(parts, string(model[1]))
	}
	parts = append(parts, runtime.Version())
	if chromium, err := browser.Find(); err == nil {
		parts = append(parts, regexp.MustCompile(`^\D+[\d.]+`).FindString(string(output(exec.Command(chromium, "--version")))))
	}
	return strings.Join(parts, "; ") + ".\n"
}

// writePage rewrites a page's tables, and the entries and the chart beside it. A whole run starts
// from no entries, which drops the rows that are gone.
func writePage(path string, results []result, whole bool) error {
	return caught(func() {
		base, page := strings.TrimSuffix(path, ".md"), string(must(os.ReadFile(path)))
		var entries []entry
		if saved, err := os.ReadFile(base + ".json"); !whole && !errors.Is(err, fs.ErrNotExist) {
			check(json.Unmarshal(must(saved, err), &entries))
		}
		entries = merge(entries, results)
		for t, name := range tableNames {
			page = must(fill(page, name, markdownTable(table(t), entries)))
		}
		page = must(fill(page, "machine", describeMachine()))
		check(os.WriteFile(base+".json", append(must(json.MarshalIndent(entries, "", "  ")), '\n'), 0o644))
		check(os.WriteFile(base+".svg", []byte(chart(entries)), 0o644))
		check(os.WriteFile(path, []byte(page), 0o644))
	})
}
