package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"time"
)

// allowedGrowth leaves room for caches that hold the usual size and not ten times it. Work that
// grows with the square of its job shows as 10.
const allowedGrowth = 2

// job names a row of the growth table.
type job struct{ id, title string }

func (j job) row(title string) row {
	return row{table: growthTable, id: j.id, title: title, unit: microseconds, target: timesSmallCase, must: allowedGrowth}
}

// grows adds jobs that run at a usual size, which counts things, and at ten times it. Run gives each
// job's microseconds for one item.
func grows(usual int, things string, run func(e *env, size int) []float64, jobs ...job) {
	growsBetween(usual, 10*usual, things, run, jobs...)
}

func growsBetween(small, large int, things string, run func(e *env, size int) []float64, jobs ...job) {
	b := benchmark{mostRuns: 3, prepare: func(e *env) (sides, error) {
		at := func(size int) side {
			return func() (sample, error) {
				defer e.scope()()
				return sample{values: run(e, size)}, nil
			}
		}
		return sides{ours: at(large), peer: at(small)}, nil
	}}
	for _, j := range jobs {
		b.rows = append(b.rows, j.row(fmt.Sprintf("%s (%s to %s %s)", j.title, short(float64(small)), short(float64(large)), things)))
	}
	registered = append(registered, b)
}

func inMicroseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// each times work, which must return the number of items that it dealt with, and gives the
// microseconds for one.
func (e *env) each(items int, work func() int) float64 {
	var got int
	took := e.timed(func() { got = work() })
	expect("items", got, items)
	return inMicroseconds(took) / float64(items)
}

// repeat is each for a call that is made a number of times.
func (e *env) repeat(times int, call func(i int)) float64 {
	return e.each(times, func() int {
		for i := range times {
			call(i)
		}
		return times
	})
}

func count[T any](items iter.Seq2[T, error]) (n int) {
	for _, err := range items {
		check(err)
		n++
	}
	return n
}

// randomIDs is the wide workload with ids that land all over the order of the streams.
func (e *env) randomIDs(events int) workload {
	random := rand.New(rand.NewPCG(e.seed, 3))
	streams := make([]string, e.size(events/5))
	for i := range streams {
		streams[i] = fmt.Sprintf("cart/%016x%016x", random.Uint64(), random.Uint64())
	}
	return e.interleaved("random", streams, 5)
}

func (e *env) oneStream(events int) workload {
	return e.interleaved("single", []string{"cart/0"}, e.size(events))
}
