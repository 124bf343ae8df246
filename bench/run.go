package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"
)

// env is what benchmarks work in.
type env struct {
	ctx context.Context
	settings
	scratch  string
	profiler profiler
	// onOurSide says that Ferrylog is running, and not its peer.
	onOurSide bool

	cleanups []func() error
	// table is the env whose cleanups run at the end of the table, and not of the benchmark.
	table    *env
	fixtures map[string]any
}

// size scales a number of events or streams by the -scale flag.
func (e *env) size(usual int) int { return max(1, int(float64(usual)*e.scale)) }

// cleanup runs f when the benchmark is over, last in first out.
func (e *env) cleanup(f func() error) { e.cleanups = append(e.cleanups, f) }

// runCleanups runs all but the oldest kept ones.
func (e *env) runCleanups(kept int) (err error) {
	for _, cleanup := range slices.Backward(e.cleanups[kept:]) {
		err = errors.Join(err, cleanup())
	}
	e.cleanups = e.cleanups[:kept]
	return err
}

// scope returns a function that runs the cleanups added since, so that one run leaves nothing to the next.
func (e *env) scope() (end func()) {
	kept := len(e.cleanups)
	return func() { check(e.runCleanups(kept)) }
}

// tempDir makes a directory on the benchmarked disk, which lasts until the benchmark is over.
func (e *env) tempDir() string {
	dir := must(os.MkdirTemp(e.scratch, ""))
	e.cleanup(func() error { return os.RemoveAll(dir) })
	return dir
}

// fixture builds a value once for all benchmarks of a table.
func fixture[T any](e *env, key string, build func(*env) T) T {
	if _, built := e.table.fixtures[key]; !built {
		e.table.fixtures[key] = build(e.table)
	}
	return e.table.fixtures[key].(T)
}

// timed returns how long work takes. On Ferrylog's side it adds to the CPU profile.
func (e *env) timed(work func()) time.Duration {
	runtime.GC()
	if e.cpuProfile != "" && e.onOurSide {
		defer e.table.profiler.record()()
	}
	start := time.Now()
	work()
	return time.Since(start)
}

// rate is the sample of a run that dealt with the tallied events in the given time.
func rate(t tally, took time.Duration) sample {
	return sample{values: []float64{float64(t.Events) / took.Seconds()}, tally: t}
}

func inMilliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// failure is what check panics with. Any error ends its benchmark and nothing handles one sooner,
// so benchmarks read as the list of the calls that they time.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// expect fails the benchmark if a result is not the right one.
func expect[T comparable](what string, got, want T) {
	if got != want {
		check(fmt.Errorf("%s: got %v, want %v", what, got, want))
	}
}

// caught returns the error that work failed a check with.
func caught(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}

// concurrently runs n workers and waits for them all.
func concurrently(n int, work func(worker int)) {
	failures := make(chan error)
	for worker := range n {
		go func() { failures <- caught(func() { work(worker) }) }()
	}
	var first error
	for range n {
		if err := <-failures; first == nil {
			first = err
		}
	}
	check(first)
}

// measure runs a benchmark's sides in turns, and each goes first every other time.
func measure(table *env, b benchmark) []result {
	e := &env{ctx: table.ctx, settings: table.settings, scratch: table.scratch, table: table}
	results := make([]result, len(b.rows))
	var first *tally
	turn := func(run side, ours bool) {
		e.onOurSide = ours
		s := must(run())
		check(e.ctx.Err())
		expect("figures in a sample", len(s.values), len(results))
		if first == nil {
			first = &s.tally
		}
		if b.rows[0].target != timesSmallCase {
			expect("the tally of the events, against that of the first run", s.tally, *first)
		}
		for i, value := range s.values {
			if ours {
				results[i].ours = append(results[i].ours, value)
			} else {
				results[i].theirs = append(results[i].theirs, value)
			}
		}
	}
	err := caught(func() {
		s := must(b.prepare(e))
		hasPeer := s.peer != nil && (!e.noPeer || b.rows[0].target == timesSmallCase)
		for run := range min(e.runs, cmp.Or(b.mostRuns, e.runs)) {
			if hasPeer && run%2 == 1 {
				turn(s.peer, false)
			}
			turn(s.ours, true)
			if hasPeer && run%2 == 0 {
				turn(s.peer, false)
			}
		}
	})
	err = errors.Join(err, e.runCleanups(0))
	for i := range results {
		results[i].row, results[i].err = b.rows[i], err
	}
	return results
}
