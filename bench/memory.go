//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
)

// launcherVariable makes this program run its arguments and print their peak memory. A child's peak
// starts at that of its parent, so the parent must be a small, new process.
const launcherVariable = "FERRYLOG_BENCH_LAUNCH"

func init() {
	if os.Getenv(launcherVariable) != "" {
		os.Exit(launch(os.Args[1], os.Args[2:]))
	}
	line := func(id, title string) row {
		return row{table: nativeTable, id: "memory-" + id, title: "Peak memory, " + title + " of 10M events", unit: megabytes, target: atMost, must: 512, goal: 256}
	}
	registered = append(registered, benchmark{
		rows:     []row{line("import", "`perStream` import"), line("backup", "backup"), line("restore", "restore")},
		mostRuns: 1,
		prepare:  func(e *env) (sides, error) { return sides{ours: e.peakMemories}, nil },
	})
}

func launch(program string, args []string) (status int) {
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	fmt.Print(peak)
	return 0
}

func (e *env) peakMegabytes(input io.Reader, args ...string) float64 {
	cmd := exec.CommandContext(e.ctx, must(os.Executable()), append([]string{e.cli()}, args...)...)
	cmd.Stdin, cmd.Env = input, append(os.Environ(), launcherVariable+"=1")
	// An interrupt must end the launcher's child too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return must(strconv.ParseFloat(string(output(cmd)), 64)) / 1e6
}

func (e *env) peakMemories() (sample, error) {
	w := e.long(10_000_000)
	original, restored, backup := e.tempDir(), e.tempDir(), filepath.Join(e.tempDir(), "backup.nxch")
	in := w.stream()
	defer in.Close()
	peaks := []float64{
		e.peakMegabytes(in, "import", original, "-", "--per-stream"),
		e.peakMegabytes(nil, "backup", original, "-o", backup),
		e.peakMegabytes(nil, "restore", restored, backup),
	}
	expect("restored events", e.keepOpen(restored).readAll(), w.tally())
	return sample{values: peaks}, nil
}
