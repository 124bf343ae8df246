package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// expectNumbered checks that a store holds the events of numbered(1, n) and no others, and returns n.
func (s shell) expectNumbered(store string) int {
	s.t.Helper()
	n := 0
	for line := range strings.Lines(s.run("read", store)) {
		if n++; !strings.Contains(line, fmt.Sprintf(`"data":%d,`, n)) {
			s.t.Fatalf("event %d is %s", n, line)
		}
	}
	return n
}

func TestAppendLandsAllBeforeTheBadLine(t *testing.T) {
	t.Parallel()
	for code, bad := range map[string]string{
		"malformed": `{"stream":`,
		"invalid":   `{"stream":"a\u0000","type":"T"}`,
		"conflict":  `{"stream":"s/1","type":"T","expected":1}`,
		"tooLarge":  `{"stream":"s/1","type":"` + strings.Repeat("T", 1<<16) + `"}`,
	} {
		s := newShell(t)
		input := numbered(1, 1234) + "\n" + bad + "\n" + numbered(1235, 2000)
		stdout, stderr := s.expect(exitFailure, input, "append", "store")
		contains(t, stderr, "ferrylog: "+code+": line 1236", "line 1235")
		contains(t, stdout, `"appended":1234,"line":1234`)
		_, stderr = s.expect(exitFailure, input, "append", "atomic", "--atomic")
		contains(t, stderr, "ferrylog: "+code+": line 1236")
		if landed, atomic := s.expectNumbered("store"), s.expectNumbered("atomic"); landed != 1234 || atomic != 0 {
			t.Errorf("%s: %d landed, and %d with --atomic", code, landed, atomic)
		}
	}
}

func TestAppendTakesFilesAsWindowsSavesThem(t *testing.T) {
	t.Parallel()
	text := strings.ReplaceAll(numbered(1, 2)+"\n"+numbered(3, 3), "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	must(t, err)
	for _, input := range []string{"\ufeff" + text, wide, strings.TrimSpace(text)} {
		s := newShell(t)
		if s.pipe(input, "append", "store"); s.expectNumbered("store") != 3 {
			t.Errorf("%q did not land", input)
		}
	}
	// Decoding must not hide bad bytes behind replacement characters.
	newShell(t).expect(exitFailure, "\ufeff{\"stream\":\"s\",\"type\":\"T\",\"data\":\"\xe9\"}", "append", "store")
}

// feed writes numbered lines until the process has gone.
func feed(p *process) {
	for n := 1; n < 10_000_000; n += 100 {
		if _, err := io.WriteString(p.stdin, numbered(n, n+99)); err != nil {
			return
		}
	}
}

// acknowledged reads acknowledgements, calls end at the given one, and returns the last.
func acknowledged(p *process, at int, end func() error) (last landed) {
	for count := 1; p.stdout.Scan(); count++ {
		if must(p.t, json.Unmarshal(p.stdout.Bytes(), &last)); count == at {
			must(p.t, end())
		}
	}
	if p.wait() == nil || last.Appended == 0 {
		p.t.Fatalf("the append was not cut short: %+v, %s", last, &p.stderr)
	}
	return last
}

func TestAKillLosesNothingThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	for round, victim := range []string{"append", "append", "append", "serve"} {
		s, store := newShell(t), "store"
		var server *process
		if victim == "serve" {
			server, store = s.serve(store)
		}
		p := s.start("append", store, "--ack")
		go feed(p)
		killed := p
		if server != nil {
			killed = server
		}
		last := acknowledged(p, 1+3*round, killed.Process.Kill)
		_ = killed.wait()
		if found := s.expectNumbered("store"); found < last.Appended {
			t.Errorf("%s was killed: %d events were acknowledged, and %d are there", victim, last.Appended, found)
		}
		s.run("verify", "store")
	}
}

func TestAppendLandsALineAtOnceAndSaysSoWhenInterrupted(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	p := s.start("append", "store", "--ack")
	_, err := io.WriteString(p.stdin, numbered(1, 1))
	must(t, err)
	contains(t, p.line(), `"appended":1`)
	s.fails("blocked", "read", "store")
	if p.interrupt() == nil {
		t.Error("an interrupted append succeeded")
	}
	contains(t, p.stderr.String(), "ferrylog: canceled", "line 2")
}
