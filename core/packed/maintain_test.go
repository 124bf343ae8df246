package packed

import (
	"slices"
	"testing"
)

func TestOnlyALongMergeWaitsForAQuietTimeOrItsAllowance(t *testing.T) {
	options := Options{}.withDefaults()
	for _, c := range []struct {
		runs, bytesEach            int
		allowanceLeft, dueWhenBusy bool
	}{
		{12, options.StepBytes / 10, false, true}, {12, options.StepBytes, true, false}, {24, options.StepBytes, true, false},
		{25, options.StepBytes, true, true}, {48, options.StepBytes, false, false}, {49, options.StepBytes, false, true},
	} {
		var m manifest
		m.Main.Events = slices.Repeat(table{{Segments: []segment{{Bytes: c.bytesEach}}}}, c.runs)
		if due := m.pickMerge(options.busyPace(c.allowanceLeft)) != nil; due != c.dueWhenBusy || m.pickMerge(options.quietPace()) == nil {
			t.Errorf("%+v: due when busy is %v, or it is not due when quiet", c, due)
		}
	}
}

func TestALargePackingAllowsMergingInProportion(t *testing.T) {
	b := &Backend{options: Options{}.withDefaults()}
	b.allowMerging(-1000 * b.options.StepBytes)
	b.allowMerging(100 * b.options.StepBytes)
	steps := 0
	for ; b.allowMerging(0); steps++ {
		b.allowMerging(-b.options.StepBytes)
	}
	if steps != 99 {
		t.Errorf("it allowed %d steps", steps)
	}
}
