package packed

import (
	"slices"

	"github.com/ferrylog/ferrylog/core"
)

// mergeable is a table whose runs are merged.
type mergeable struct {
	partition Partition
	table     *table
}

func (m *manifest) mergeables() []mergeable {
	return []mergeable{
		{Streams, &m.Main.Streams}, {Records, &m.Records}, {Events, &m.Main.Events},
		{Streams, &m.Shadow.Streams}, {Events, &m.Shadow.Events},
	}
}

// merge is one step of merging some neighbouring runs. After each step the output answers for the
// keys so far and the inputs for the rest, so a merge can stop anywhere, and any tab can go on with it.
type merge struct {
	// place is the table's index in mergeables.
	place int
	// runs are the output, if there is one yet, and the inputs.
	runs table
	// oldest says that no run comes before these, so that deletions have nothing left to hide.
	oldest bool
	bytes  int

	drafts []draft
	// resume is the first key that the step left, or empty if it finished the merge.
	resume string
}

// pickMerge returns the smallest merge that is under way or due, or nil. Taking the smallest first
// keeps new runs from piling up behind a long one.
func (m *manifest) pickMerge(due pace) (best *merge) {
	for place, target := range m.mergeables() {
		t := *target.table
		consider := func(start, end, bytes int) {
			if (best == nil || bytes < best.bytes) && (bytes <= due.longBytes || len(t) > due.manyRuns) {
				best = &merge{place: place, runs: t[start:end], oldest: start == 0, bytes: bytes}
			}
		}
		sizes := make([]int, len(t))
		for i := range t {
			sizes[i] = t[i].bytes() + 1
		}
		for start := 0; start < len(t); {
			end := start + 1 + t[start].Inputs
			if t[start].Inputs > 0 {
				consider(start, end, sum(sizes[start:end]))
			} else {
				for end < len(t) && t[end].Inputs == 0 {
					end++
				}
				if from, to := likeSized(sizes[start:end], due.fanout); to > from {
					consider(start+from, start+to, sum(sizes[start+from:start+to]))
				}
			}
			start = end
		}
	}
	return best
}

func sum(sizes []int) (total int) {
	for _, size := range sizes {
		total += size
	}
	return total
}

// likeSized finds at least fanout neighbours of which none makes up more than 2/fanout of them all,
// so that each merge multiplies the size of the run that an entry is in. Of those, it takes the
// ones with the smallest largest run, and then as many as it can.
func likeSized(sizes []int, fanout int) (from, to int) {
	best := 0
	for start := range sizes {
		total, largest := 0, 0
		for end := start + 1; end <= len(sizes); end++ {
			total, largest = total+sizes[end-1], max(largest, sizes[end-1])
			due := end-start >= fanout && largest*fanout <= 2*total
			if due && (to == 0 || largest < best || largest == best && end-start > to-from) {
				from, to, best = start, end, largest
			}
		}
	}
	return from, to
}

func (m *merge) inputs() table {
	if m.runs[0].Inputs > 0 {
		return m.runs[1:]
	}
	return m.runs
}

// build makes the step's pages. It stores nothing, so it needs no lock.
func (m *merge) build(r *reader) error {
	options := &r.backend.options
	partition := r.state.manifest.mergeables()[m.place].partition
	b := newBuilder(partition, options)
	s := r.scan(partition, m.inputs(), scanOptions{ahead: options.StepBytes / 2, uncached: true})
	for s.next() {
		if b.bytes >= options.StepBytes {
			m.resume = string([]byte(s.key))
			break
		}
		if len(s.value) > 0 || !m.oldest {
			b.add(s.key, s.value, nil)
		}
	}
	m.drafts = b.finish()
	return s.err
}

// applyMerge stores a step, unless its runs have changed since it was built.
func (e *edit) applyMerge(m *merge) (applied bool, err error) {
	target := e.manifest.mergeables()[m.place]
	t := *target.table
	sameRun := func(a, b run) bool { return a.Stamp == b.Stamp }
	start := slices.IndexFunc(t, func(r run) bool { return sameRun(r, m.runs[0]) })
	if start < 0 || !slices.EqualFunc(t[start:min(start+len(m.runs), len(t))], m.runs, sameRun) {
		return false, nil
	}
	output := run{High: m.runs[len(m.runs)-1].High}
	if m.runs[0].Inputs > 0 {
		output = m.runs[0]
	}
	output.Stamp = e.number()
	output.Segments = append(slices.Clip(output.Segments), e.store(target.partition, m.drafts)...)
	runs := table{output}
	for _, input := range m.inputs() {
		var left []segment
		if m.resume != "" {
			left = input.segmentsIn(core.Range{From: m.resume})
		}
		for i := range len(input.Segments) - len(left) {
			if err := e.dropSegment(target.partition, &input.Segments[i]); err != nil {
				return false, err
			}
		}
		if len(left) > 0 {
			runs = append(runs, run{Stamp: e.number(), Segments: left, From: m.resume, High: input.High})
		}
	}
	runs[0].Inputs = len(runs) - 1
	*target.table = slices.Concat(t[:start], runs, t[start+len(m.runs):])
	return true, nil
}
