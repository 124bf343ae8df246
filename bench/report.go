package main

import (
	"fmt"
	"strings"
)

func columns(t table) []string {
	if t == growthTable {
		return []string{"Large", "Usual size", "Growth", "At most", "Goal", "Spread", "Verdict"}
	}
	return []string{"Ferrylog", "Peer", "Ratio", "Must reach", "Goal", "Spread", "Verdict"}
}

func (u unit) format(n float64) string {
	switch {
	case u == perSecond:
		return short(n) + string(u)
	case u == microseconds && n >= 1000:
		return milliseconds.format(n / 1000)
	case u == milliseconds && n >= 1000:
		return short(n/1000) + " s"
	case u == kilobytes:
		return fmt.Sprintf("%.0f kB", n)
	}
	return short(n) + " " + string(u)
}

func (r result) bound(n float64) string {
	switch {
	case n == 0:
		return ""
	case r.target == atMost:
		return "≤ " + r.unit.format(n)
	case r.target == timesSmallCase:
		return "≤ " + short(n) + "×"
	}
	return short(n) + "×"
}

// cells has the result's text for each of its table's columns.
func (r result) cells() []string {
	var ours, theirs, ratio string
	var spreads []string
	if r.err == nil {
		ours = r.unit.format(r.ours.median())
		for _, f := range []figures{r.ours, r.theirs} {
			if len(f) > 1 {
				spreads = append(spreads, fmt.Sprintf("%.0f%%", 100*f.spread()))
			}
		}
	}
	if n, known := r.ratio(); known {
		theirs = strings.TrimSpace(r.peer + " " + r.unit.format(r.theirs.median()))
		ratio = short(n) + "×"
	}
	return []string{ours, theirs, ratio, r.bound(r.must), r.bound(r.goal), strings.Join(spreads, ", "), string(r.verdict())}
}

func printLine(name string, cells []string) {
	fmt.Printf("%-43s", name)
	for i, width := range []int{10, 22, 7, 11, 9, 11, 8} {
		fmt.Printf(" %*s", width, cells[i])
	}
	fmt.Println()
}

func printHeader(t table) {
	fmt.Println()
	printLine("Row", columns(t))
}

func printResult(r result) {
	printLine(r.name(), r.cells())
	if r.err != nil {
		fmt.Println("   ", r.err)
	}
}

func printList(benchmarks []benchmark) {
	for _, b := range benchmarks {
		for _, r := range b.rows {
			fmt.Printf("%-43s %s\n", r.name(), r.title)
		}
	}
}

// summarize counts the verdicts. A missed target is a finding, and only a failed row is an error.
func summarize(results []result) error {
	count := map[verdict]int{}
	for _, r := range results {
		count[r.verdict()]++
	}
	fmt.Printf("\n%d at their goal, %d more at what they must reach, %d missed.\n", count[beyondGoal], count[reached], count[missed])
	if count[failed] > 0 {
		return fmt.Errorf("%d rows failed", count[failed])
	}
	return nil
}
