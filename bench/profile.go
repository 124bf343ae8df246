package main

import (
	"bytes"
	"errors"
	"os"
	"runtime/pprof"

	"github.com/google/pprof/profile"
)

// profiler joins the CPU profiles of the timed stretches, and so leaves out set-up and peers.
type profiler struct{ parts []*profile.Profile }

func (p *profiler) record() (stop func()) {
	var recorded bytes.Buffer
	check(pprof.StartCPUProfile(&recorded))
	return func() {
		pprof.StopCPUProfile()
		p.parts = append(p.parts, must(profile.Parse(&recorded)))
	}
}

func (p *profiler) write(path string) error {
	if len(p.parts) == 0 {
		return errors.New("-cpuprofile: none of the chosen rows is timed in this process")
	}
	merged, err := profile.Merge(p.parts)
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(merged.Write(file), file.Close())
}
