package main

import (
	"slices"
	"strconv"
)

// table is the part of the report that a row belongs to. Tables are run and printed in this order.
type table int

const (
	browserTable table = iota
	nativeTable
	serverTable
	growthTable
	costTable
)

var tableNames = []string{"browser", "native", "server", "growth", "cost"}

type unit string

const (
	perSecond    unit = "/s" // the only unit of which more is better
	milliseconds unit = "ms"
	microseconds unit = "µs"
	megabytes    unit = "MB"
	kilobytes    unit = "kB"
	bytesEach    unit = "B"
)

// target says what a row's must and goal are compared with.
type target int

const (
	// timesBetter: how many times better Ferrylog is than the peer, at least.
	timesBetter target = iota
	// atMost: Ferrylog's own figure, at most.
	atMost
	// timesSmallCase: the figure over that of a smaller case, which takes the peer's place, at most.
	timesSmallCase
)

// row is one line of the report. A zero must or goal is no target.
type row struct {
	table      table
	id, title  string
	peer       string
	unit       unit
	target     target
	must, goal float64
}

// name is what the -rows filter is matched against.
func (r row) name() string { return tableNames[r.table] + "/" + r.id }

// sample is one run of one side: a figure for each row of its benchmark, and a tally of the events
// that it read or left in its store. All samples of a race against a peer must have the same tally.
type sample struct {
	values []float64
	tally  tally
}

// side does one run. Only what it passes to env.timed counts.
type side func() (sample, error)

// sides are the runners of a benchmark. A row without a peer leaves peer nil. A side should do its
// set-up on its first run (sync.OnceValues), so that -no-peer spares that too.
type sides struct{ ours, peer side }

// benchmark is one piece of work, which gives a figure for each of its rows.
type benchmark struct {
	rows []row
	// mostRuns, if set, bounds -runs for work that is slow or whose figure does not vary.
	mostRuns int
	prepare  func(*env) (sides, error)
}

var registered []benchmark

// register adds a benchmark of one row. Call it from an init function.
func register(r row, prepare func(*env) (sides, error)) {
	registered = append(registered, single(r, prepare))
}

func single(r row, prepare func(*env) (sides, error)) benchmark {
	return benchmark{rows: []row{r}, prepare: prepare}
}

// figures are the values of one side of one row, a value for each run.
type figures []float64

func (f figures) median() float64 {
	sorted := slices.Sorted(slices.Values(f))
	return (sorted[(len(f)-1)/2] + sorted[len(f)/2]) / 2
}

// spread is the range of the runs as a share of their median.
func (f figures) spread() float64 {
	if f.median() == 0 {
		return 0
	}
	return (slices.Max(f) - slices.Min(f)) / f.median()
}

// percentile returns the value that the given share of all values do not exceed.
func (f figures) percentile(share float64) float64 {
	return slices.Sorted(slices.Values(f))[min(len(f)-1, int(share*float64(len(f))))]
}

// result is a row with its figures, or with the reason why it has none.
type result struct {
	row
	ours, theirs figures
	err          error
}

// ratio is how many times better than the peer Ferrylog is or, for timesSmallCase, the growth.
func (r result) ratio() (ratio float64, known bool) {
	if r.err != nil || len(r.theirs) == 0 {
		return 0, false
	}
	if r.unit == perSecond || r.target == timesSmallCase {
		return r.ours.median() / r.theirs.median(), true
	}
	return r.theirs.median() / r.ours.median(), true
}

type verdict string

const (
	noVerdict  verdict = ""
	failed     verdict = "failed"
	missed     verdict = "missed"
	reached    verdict = "reached"
	beyondGoal verdict = "goal"
)

func (r result) verdict() verdict {
	if r.err != nil {
		return failed
	}
	figure, known := r.ratio()
	if r.target == atMost {
		figure, known = r.ours.median(), true
	}
	meets := func(bound float64) bool {
		if r.target == timesBetter {
			return figure >= bound
		}
		return figure <= bound
	}
	switch {
	case !known || r.must == 0:
		return noVerdict
	case !meets(r.must):
		return missed
	case r.goal != 0 && meets(r.goal):
		return beyondGoal
	}
	return reached
}

// short writes a number with three significant digits, and large ones in thousands or millions.
func short(n float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'g', 3, 64), 64)
	switch {
	case rounded >= 1e6:
		return short(rounded/1e6) + "M"
	case rounded >= 1e4:
		return short(rounded/1e3) + "k"
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
