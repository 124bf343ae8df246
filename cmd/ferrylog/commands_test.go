package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrylog/ferrylog/internal/pgtest"
)

func TestEveryCommandOnEveryKindOfStore(t *testing.T) {
	t.Parallel()
	for kind, storeOf := range map[string]func(shell) string{
		"directory": func(shell) string { return "store" },
		"postgres":  func(s shell) string { return pgtest.Start(s.t).NewURL() },
		"server":    func(s shell) string { _, url := s.serve("store"); return url },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := newShell(t)
			store := storeOf(s)
			if kind != "server" {
				s.fails("invalid", "read", store)
				s.fails("invalid", "info", store)
			}
			readAndCopy(s, store)
			eraseAndRestore(s, store)
		})
	}
}

func readAndCopy(s shell, store string) {
	t := s.t
	const exact = `"data":{"n":12345678901234567890.10},"metadataBase64":"/w=="`
	contains(t, s.pipe(numbered(1, 9)+`{"stream":"help","type":"U",`+exact+`}`, "append", store), `"appended":10`)
	contains(t, s.run("read", store, "help"), exact)
	contains(t, s.run("streams", store), `{"stream":"help","version":1,`, `{"stream":"s/2","version":3,`)
	for flags, count := range map[string]int{"": 10, "--path s": 9, "--type U": 1, "s/1 --from 2": 2, "--after 8": 2, "--backward --limit 4": 4, "s/1 --after 4": 1} {
		if lines := s.run(append([]string{"read", store}, strings.Fields(flags)...)...); strings.Count(lines, "\n") != count {
			t.Errorf("read %s gave %s", flags, lines)
		}
	}
	contains(t, s.run("read", store, "--follow", "--after", "8", "--limit", "1"), `"data":9`)
	s.fails("invalid", "read", store, "typo")
	s.fails("invalid", "export", store, "typo", "-o", "all.nxch")

	contains(t, s.run("export", store, "-o", "all.nxch"), `"events":10`)
	contains(t, s.run("verify", "all.nxch"), `"sealed":true,"streams":4,"events":10`)
	s.run("import", "copy", "all.nxch")
	if original, copied := s.run("read", store), s.run("read", "copy"); original != copied {
		t.Errorf("the copy differs:\n%s\n%s", original, copied)
	}
	s.fails("aborted", "import", store, "all.nxch")
	report, _ := s.expect(exitFailure, "", "import", store, "all.nxch", "--per-stream")
	contains(t, report, `"outcome":"mismatch"`)
	contains(t, s.run("import", store, "all.nxch", "--skip-present"), `"imported":0,"skipped":10`)
	contains(t, s.pipe(s.run("export", store, "help", "-o", "-"), "import", store, "-", "--prefix", "x/", "--hex-ids"), `"stream":"x/68656c70"`)
	contains(t, s.run("verify", store), `"events":11`, `"problems":[]`)
	contains(t, s.run("info", store), `"position":11,"streams":5,"events":11`)
}

func eraseAndRestore(s shell, store string) {
	t := s.t
	s.run("backup", store, "-o", "backup.nxch")
	contains(t, s.run("info", "backup.nxch"), `"backup":{"storeId"`, `"streams":5`)
	contains(t, s.run("delete", store, "help"), `"deleted":true`)
	contains(t, s.run("delete", store, "s/1", "--before", "3"), `"first":3`)
	s.fails("invalid", "delete", store, "s/2", "--before", "0")
	s.fails("invalid", "delete", store, "typo")

	s.fails("invalid", "restore", "restored", "all.nxch")
	s.fails("invalid", "info", "restored")
	s.run("restore", "restored", "backup.nxch")
	s.fails("invalid", "restore", "restored", "backup.nxch")
	contains(t, s.pipe(s.run("erasures", store), "erasures", "restored", "--apply", "-"), `"applied":2`)
	if original, restored := s.run("read", store), s.run("read", "restored"); original != restored || strings.Count(restored, "\n") != 8 {
		t.Errorf("the restored store differs:\n%s\n%s", original, restored)
	}
	id, _, _ := strings.Cut(s.run("info", store), ",")
	contains(t, s.run("info", "restored"), id)
}

func TestAMistakeCreatesNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for _, args := range []string{
		"read typo", "streams typo", "verify typo", "info typo", "erasures typo", "delete typo s", "export typo -o f", "backup typo -o f",
		"append store missing.jsonl", "import store missing.nxch", "append mysql://store", "append store .",
	} {
		s.expect(exitFailure, "", strings.Fields(args)...)
	}
	for _, args := range []string{"", "reed store", "read", "read a b c", "read store --nope", "export store", "delete store s --before x", "serve", "token ann"} {
		s.expect(exitUsage, "", strings.Fields(args)...)
	}
	s.expect(exitUsage, "", "append", "")
	s.expect(exitUsage, "", "serve", "store", "--listen", "nowhere", "--purge-delay", "0s")
	if left, _ := os.ReadDir(s.dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAFailedExportKeepsTheOldFile(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.pipe(numbered(1, 3), "append", "store")
	must(t, os.WriteFile(s.path("out"), []byte("old"), 0o600))
	s.fails("invalid", "export", "store", "--from", "2", "-o", "out")
	kept, _ := os.ReadFile(s.path("out"))
	if files, _ := filepath.Glob(s.path("*")); string(kept) != "old" || len(files) != 2 {
		t.Errorf("the file has %q, among %v", kept, files)
	}
}

func TestVerifyFindsDamageInAFile(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.pipe(`{"stream":"s","type":"T","data":"intact"}`, "append", "store")
	whole := s.run("export", "store", "-o", "-")
	for code, damaged := range map[string]string{"corrupt": strings.Replace(whole, "intact", "broken", 1), "truncated": whole[:len(whole)-1], "malformed": "text file"} {
		_, stderr := s.expect(exitFailure, damaged, "verify", "-")
		contains(t, stderr, "ferrylog: "+code)
	}
}
