package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// binary is the real program, which every test runs as a process.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "ferrylog-cli-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "ferrylog")
	if output, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		panic(string(output))
	}
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell runs the program in a directory of its own, with none of the user's settings.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

const testToken = "a-token-for-the-tests"

func newShell(t *testing.T) shell {
	return shell{t, t.TempDir(), []string{tokenVariable + "=" + testToken}}
}

func (s shell) with(env ...string) shell {
	s.env = append(s.env[:len(s.env):len(s.env)], env...)
	return s
}

func (s shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s shell) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), binary, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// expect runs the program to its end, checks its exit code, and returns stdout and stderr.
func (s shell) expect(exit int, stdin string, args ...string) (stdout, stderr string) {
	s.t.Helper()
	var out, complaints strings.Builder
	cmd := s.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &complaints
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != exit || (exit == 0) != (complaints.Len() == 0) {
		s.t.Fatalf("%v: %v, want exit %d\n%.500s%s", args, err, exit, &out, &complaints)
	}
	return out.String(), complaints.String()
}

func (s shell) run(args ...string) string {
	s.t.Helper()
	return s.pipe("", args...)
}

func (s shell) pipe(stdin string, args ...string) string {
	s.t.Helper()
	stdout, _ := s.expect(0, stdin, args...)
	return stdout
}

func (s shell) fails(code string, args ...string) {
	s.t.Helper()
	_, stderr := s.expect(exitFailure, "", args...)
	contains(s.t, stderr, "ferrylog: "+code)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %.1000s", part, text)
		}
	}
}

type process struct {
	*exec.Cmd
	t      *testing.T
	stdin  io.WriteCloser
	stdout *bufio.Scanner
	// stderr may be read after wait.
	stderr bytes.Buffer
	wait   func() error
}

func (s shell) start(args ...string) *process {
	p := &process{Cmd: s.command(args...), t: s.t}
	stdout, err := p.StdoutPipe()
	must(s.t, err)
	p.stdin, err = p.StdinPipe()
	must(s.t, err)
	p.stdout, p.Stderr, p.wait = bufio.NewScanner(stdout), &p.stderr, sync.OnceValue(p.Wait)
	must(s.t, p.Start())
	s.t.Cleanup(func() { _ = p.wait() }) // the test's context has killed it
	return p
}

func (p *process) line() string {
	p.t.Helper()
	if !p.stdout.Scan() {
		p.t.Fatalf("%v ended with %v: %s", p.Args, p.wait(), &p.stderr)
	}
	return p.stdout.Text()
}

func (p *process) interrupt() error {
	must(p.t, p.Process.Signal(os.Interrupt))
	return p.wait()
}

func (s shell) serve(store string, flags ...string) (p *process, url string) {
	p = s.start(append([]string{"serve", store, "--listen", "127.0.0.1:0"}, flags...)...)
	return p, strings.TrimPrefix(p.line(), "listening on ")
}

// numbered makes lines whose data are the numbers from first to last, over three streams.
func numbered(first, last int) string {
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&lines, `{"stream":"s/%d","type":"T","data":%d}`+"\n", n%3, n)
	}
	return lines.String()
}
