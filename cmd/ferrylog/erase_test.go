package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDeleteErasesAPathAndNeverPassesAMistypedName(t *testing.T) {
	s := newShell(t).with("FERRYLOG_JWT_SECRET=" + strings.Repeat("s", 32))
	for _, stream := range []string{"user/1/a", "user/1/b", "user/10"} {
		s.pipe(`{"stream":"`+stream+`","type":"A"}`, "append", "events")
	}
	_, url := s.serve("events")
	as := func(grant ...string) shell {
		return s.with("FERRYLOG_TOKEN=" + strings.TrimSpace(s.run(append([]string{"token", "eraser"}, grant...)...)))
	}
	s.fails("invalid", "token", "operator", "--admin-all")
	blind, admin := as("--admin-all"), as("--admin-all", "--read-all")

	blind.fails("forbidden", "delete", url, "user/1")
	if info := blind.run("info", url); strings.Contains(info, `"events"`) {
		t.Errorf("info counts what it cannot read: %s", info)
	}
	admin.fails("invalid", "delete", url, "user/1")
	admin.fails("invalid", "delete", url, "--path", "user/2")
	for _, wrong := range [][]string{{}, {"--path", ""}, {"--path", "user", "user/10"}, {"--path", "user", "--before", "2"}} {
		admin.expect(exitUsage, "", append([]string{"delete", url}, wrong...)...)
	}
	if erased := admin.run("erasures", url); erased != "" {
		t.Fatalf("a refused command erased %s", erased)
	}

	// Running it again is the advice after a purge that failed.
	for range 2 {
		contains(t, admin.run("delete", url, "--path", "user/1"), `"user/1/a"`, `"user/1/b"`)
	}
	if left := admin.run("read", url); strings.Count(left, "\n") != 1 || !strings.Contains(left, `"user/10"`) {
		t.Errorf("what is left is %s", left)
	}
}

func TestAnImportPurgesItsErasuresEvenIfItHaltsAStream(t *testing.T) {
	t.Parallel()
	const secret = "q7Zk2LmX9vBn4TcW"
	s := newShell(t)
	for _, store := range []string{"source", "target"} {
		s.pipe(`{"stream":"gone","type":"T","data":"`+secret+`"}`+"\n"+`{"stream":"differs","type":"`+store+`"}`, "append", store)
	}
	s.run("delete", "source", "gone")
	s.expect(exitFailure, s.run("export", "source", "-o", "-"), "import", "target", "-", "--per-stream", "--apply-erasures")
	files, _ := filepath.Glob(s.path("target/*"))
	for _, file := range files {
		if content, _ := os.ReadFile(file); strings.Contains(string(content), secret) {
			t.Errorf("%s still has the erased event", file)
		}
	}
	contains(t, s.run("erasures", "target"), `"gone"`)
}
