// Command bench times Ferrylog beside its peers. docs/performance.md describes the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

// settings are the command's flags.
type settings struct {
	seed       uint64
	logs       []workload
	filter     *regexp.Regexp
	runs       int
	scale      float64
	engines    []browser.Engine
	noPeer     bool
	list       bool
	dir        string
	dist       string
	cpuProfile string
	page       string
}

func parseFlags() (settings, error) {
	s := settings{filter: regexp.MustCompile(""), engines: browser.Engines}
	flag.Uint64Var(&s.seed, "seed", 1, "seed of the generated workloads")
	flag.Func("log", "a JSON Lines `file` of events, or a .gz of one, as a further workload; may be repeated", func(path string) error {
		log, err := readLog(path)
		s.logs = append(s.logs, log)
		return err
	})
	flag.Func("rows", "run only the rows whose names match this `regexp`", func(pattern string) (err error) {
		s.filter, err = regexp.Compile(pattern)
		return err
	})
	flag.Func("engine", "Chromium's IndexedDB `engine`: leveldb or sqlite (default both)", func(name string) error {
		s.engines = []browser.Engine{browser.Engine(name)}
		if !slices.Contains(browser.Engines, s.engines[0]) {
			return errors.New("use leveldb or sqlite")
		}
		return nil
	})
	flag.IntVar(&s.runs, "runs", 5, "runs of each side of a row")
	flag.Float64Var(&s.scale, "scale", 1, "factor on the size of the generated workloads; the targets are for 1")
	flag.BoolVar(&s.noPeer, "no-peer", false, "time only Ferrylog")
	flag.BoolVar(&s.list, "list", false, "list the rows and run nothing")
	flag.StringVar(&s.dir, "dir", "", "`directory` for stores and browser profiles, on a real disk (default the user's cache directory)")
	flag.StringVar(&s.dist, "dist", "../dist", "`directory` of the built npm package")
	flag.StringVar(&s.cpuProfile, "cpuprofile", "", "write a CPU profile of Ferrylog's timed native work to this `file`")
	flag.StringVar(&s.page, "write", "", "put the rows that ran into this Markdown `page`, and redraw the chart beside it")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return s, fmt.Errorf("unexpected argument %q: choose rows with -rows", flag.Arg(0))
	case s.runs < 1 || s.scale <= 0:
		return s, errors.New("-runs and -scale must be above zero")
	case s.page != "" && (s.runs < 5 || s.scale != 1 || s.noPeer || s.cpuProfile != ""):
		return s, errors.New("-write needs at least five runs at full scale, with the peers and without a profile")
	}
	return s, nil
}

// catalogue lists every benchmark, table by table.
func catalogue(s settings) []benchmark {
	all := slices.Concat(browserBenchmarks(s), nativeBenchmarks(s.logs), registered)
	slices.SortStableFunc(all, func(a, b benchmark) int { return cmp.Compare(a.rows[0].table, b.rows[0].table) })
	return all
}

func runAll(ctx context.Context, s settings, benchmarks []benchmark) (results []result, err error) {
	if s.dir == "" {
		// The directory for temporary files is often in memory, where an fsync costs nothing.
		if s.dir, err = os.UserCacheDir(); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(s.dir, 0o755); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp(s.dir, "ferrylog-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	e := &env{ctx: ctx, settings: s, scratch: scratch, fixtures: map[string]any{}}
	e.table = e
	for i, b := range benchmarks {
		if i == 0 || b.rows[0].table != benchmarks[i-1].rows[0].table {
			err = errors.Join(err, e.runCleanups(0))
			clear(e.fixtures)
			printHeader(b.rows[0].table)
		}
		for _, r := range measure(e, b) {
			printResult(r)
			results = append(results, r)
		}
		if ctx.Err() != nil {
			break
		}
	}
	if s.cpuProfile != "" {
		err = errors.Join(err, e.profiler.write(s.cpuProfile))
	}
	return results, errors.Join(err, e.runCleanups(0), ctx.Err())
}

func run() error {
	s, err := parseFlags()
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(catalogue(s), func(b benchmark) bool {
		return !slices.ContainsFunc(b.rows, func(r row) bool { return s.filter.MatchString(r.name()) })
	})
	if len(chosen) == 0 {
		return fmt.Errorf("no row matches %q: -list shows their names", s.filter)
	}
	if s.list {
		printList(chosen)
		return nil
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	results, err := runAll(ctx, s, chosen)
	if s.page != "" && ctx.Err() == nil {
		whole := s.filter.String() == "" && len(s.engines) == len(browser.Engines)
		err = errors.Join(err, writePage(s.page, results, whole))
	}
	return errors.Join(err, summarize(results))
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
