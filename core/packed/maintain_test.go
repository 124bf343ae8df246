package packed

import (
	"slices"
	"testing"
)

func TestOnlyALongMergeOfFewRunsWaitsForAQuietTime(t *testing.T) {
	options := Options{}.withDefaults()
	for _, c := range []struct {
		runs, bytesEach int
		dueWhenBusy     bool
	}{{12, options.StepBytes / 10, true}, {12, options.StepBytes, false}, {24, options.StepBytes, false}, {25, options.StepBytes, true}} {
		var m manifest
		m.Main.Events = slices.Repeat(table{{Segments: []segment{{Bytes: c.bytesEach}}}}, c.runs)
		if due := m.pickMerge(options.busyPace()) != nil; due != c.dueWhenBusy || m.pickMerge(options.quietPace()) == nil {
			t.Errorf("%+v: due when busy is %v, or it is not due when quiet", c, due)
		}
	}
}
