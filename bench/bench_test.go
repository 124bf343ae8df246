package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func testEnv(t *testing.T, runs int) *env {
	e := &env{ctx: t.Context(), seed: 1, runs: runs, scale: 0.002, scratch: t.TempDir(), fixtures: map[string]any{}}
	e.table = e
	return e
}

func TestVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		result
		want verdict
	}{
		"a higher rate":          {result{row{unit: perSecond, must: 2, goal: 4}, figures{1, 30, 900}, figures{10}, nil}, reached},
		"a lower rate":           {result{row{unit: perSecond, must: 2, goal: 4}, figures{10}, figures{30}, nil}, missed},
		"a shorter time":         {result{row{unit: milliseconds, must: 2, goal: 4}, figures{10}, figures{40}, nil}, beyondGoal},
		"past a limit":           {result{row{target: atMost, must: 50, goal: 16}, figures{51}, figures{500}, nil}, missed},
		"growth":                 {result{row{target: timesSmallCase, must: 2}, figures{30}, figures{10}, nil}, missed},
		"a ratio without a peer": {result{row{unit: perSecond, must: 2}, figures{30}, nil, nil}, noVerdict},
		"an error":               {result{row{must: 2}, nil, nil, errors.New("lost")}, failed},
	} {
		if got := c.verdict(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSidesTakeTurnsAndMustAgree(t *testing.T) {
	for _, peerSum := range []uint32{7, 8} {
		var order string
		sideOf := func(name string, sum uint32) side {
			return func() (sample, error) {
				order += name
				return sample{[]float64{1}, tally{1, sum}}, nil
			}
		}
		r := measure(testEnv(t, 3), single(row{}, func(*env) (sides, error) { return sides{sideOf("F", 7), sideOf("p", peerSum)}, nil }))[0]
		if agree := peerSum == 7; agree != (r.err == nil) || agree && order != "FppFFp" {
			t.Errorf("peer's sum %d: ran %s, with the error %v", peerSum, order, r.err)
		}
	}
}

func TestNativeRowsHoldTheirWorkloads(t *testing.T) {
	e := testEnv(t, 1)
	for _, b := range nativeBenchmarks(nil) {
		if r := measure(e, b)[0]; r.verdict() == failed || r.verdict() == noVerdict {
			t.Errorf("%s: %q, %v", r.name(), r.verdict(), r.err)
		}
	}
}

func TestLogsAsPeopleSaveThem(t *testing.T) {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	must(writer.Write([]byte("\ufeff" + `{"stream":"a","type":"T","data":1}` + "\r\n\r\n" + `{"stream":"a","type":"T","data":[2]}`)))
	check(writer.Close())
	path := filepath.Join(t.TempDir(), "orders.jsonl.gz")
	check(os.WriteFile(path, zipped.Bytes(), 0o644))
	w := must(readLog(path))
	if events := slices.Collect(w.events); w.name != "orders" || len(events) != 2 || events[1].version != 2 || string(events[1].data) != "[2]" {
		t.Errorf("read %q as %+v", w.name, events)
	}
}

func TestWritingSomeRowsKeepsTheRestOfThePage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "performance.md")
	check(os.WriteFile(path, must(os.ReadFile("../docs/performance.md")), 0o644))
	measured := func(id string, rate float64) []result {
		return []result{{row{table: nativeTable, id: id, title: id, unit: perSecond, must: 2}, figures{rate}, figures{100}, nil}}
	}
	check(writePage(path, slices.Concat(measured("first", 111), measured("second", 222)), true))
	check(writePage(path, measured("first", 333), false))
	page := string(must(os.ReadFile(path)))
	for text, want := range map[string]bool{"| first | 333/s |": true, "| second | 222/s |": true, "111/s": false, "## Method": true} {
		if strings.Contains(page, text) != want {
			t.Errorf("the page has %q: want %v", text, want)
		}
	}
}
