package pebblestore

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

func mustOpen(t *testing.T, dir string) *core.Store {
	t.Helper()
	store, err := Open(dir, nil)
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

// contents returns each file's bytes by its path.
func contents(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	check(t, err)
	files := map[string][]byte{}
	for _, path := range paths {
		// Pebble may remove a file meanwhile.
		if files[path], err = os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
			check(t, err)
		}
	}
	return files
}

func refusedUntouched(t *testing.T, dir string, options *Options, code core.Code) error {
	t.Helper()
	before := contents(t, dir)
	_, err := Open(dir, options)
	wantCode(t, err, code)
	if !maps.EqualFunc(before, contents(t, dir), bytes.Equal) {
		t.Error("the directory was changed")
	}
	return err
}

func TestMustExistCreatesNothing(t *testing.T) {
	parent, options := t.TempDir(), &Options{MustExist: true}
	dir := filepath.Join(parent, "new", "store")
	for _, missing := range []string{parent, dir} {
		if err := refusedUntouched(t, missing, options, core.ErrInvalid); !errors.Is(err, fs.ErrNotExist) || len(contents(t, parent)) > 0 {
			t.Fatalf("got %v", err)
		}
	}
	check(t, mustOpen(t, dir).Close())
	store, err := Open(dir, options)
	check(t, err)
	check(t, store.Close())
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	dir := t.TempDir()
	// Pebble would take this for one of its own logs, and remove it.
	file := filepath.Join(dir, "000001.log")
	check(t, os.WriteFile(file, []byte("someone's notes"), 0o600))
	for _, path := range []string{dir, file} {
		_ = refusedUntouched(t, path, nil, core.ErrInvalid)
	}
	_, err := Open("", nil)
	wantCode(t, err, core.ErrInvalid)
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	check(t, mustOpen(t, dir).Close())
	check(t, os.Rename(filepath.Join(dir, markerName), filepath.Join(dir, fmt.Sprint(markerPrefix, packed.FormatVersion+1))))
	_ = refusedUntouched(t, dir, nil, core.ErrUpgrade)
}

func TestAnOlderStoreIsMarkedOnceNoOneElseHasIt(t *testing.T) {
	dir := t.TempDir()
	older, marker := mustOpen(t, dir), filepath.Join(dir, markerName)
	check(t, os.Rename(marker, filepath.Join(dir, markerPrefix+"1")))
	_, err := Open(dir, nil)
	wantCode(t, err, core.ErrBlocked)
	if _, err := os.Stat(marker); err == nil {
		t.Fatal("the program that has the store open could not open it again")
	}
	check(t, older.Close())
	mustOpen(t, dir)
	_, err = os.Stat(marker)
	check(t, err)
}

func TestALostManifestIsNotAnEmptyStore(t *testing.T) {
	dir := t.TempDir()
	check(t, mustOpen(t, dir).Close())
	for path := range contents(t, dir) {
		if strings.Contains(filepath.Base(path), "marker.manifest") {
			check(t, os.Remove(path))
		}
	}
	_ = refusedUntouched(t, dir, nil, core.ErrCorrupt)
}

func TestASecondOpenerIsBlocked(t *testing.T) {
	const variable = "FERRYLOG_TEST_OPEN_STORE"
	if dir := os.Getenv(variable); dir != "" {
		_, err := Open(dir, nil)
		wantCode(t, err, core.ErrBlocked)
		return
	}
	dir := t.TempDir()
	store := mustOpen(t, dir)
	otherName := filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(dir, otherName))
	for _, name := range []string{dir, otherName} {
		_, err := Open(name, nil)
		wantCode(t, err, core.ErrBlocked)
	}
	process := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	process.Env = append(os.Environ(), variable+"="+dir)
	if output, err := process.CombinedOutput(); err != nil {
		t.Errorf("in another process: %s", output)
	}
	check(t, appendTo(store, "a", nil))
}

func TestFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	store := mustOpen(t, dir)
	check(t, errors.Join(appendTo(store, "a", make([]byte, 3<<20)), store.Close()))
	for _, path := range append(slices.Collect(maps.Keys(contents(t, dir))), dir) {
		info, err := os.Stat(path)
		check(t, err)
		// The lock is empty, and Windows has no modes.
		if info.Mode().Perm()&0o077 != 0 && info.Size() > 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestPurgeClearsEveryFile(t *testing.T) {
	for name, open := range map[string]func(dir string) *core.Store{
		"Default": func(dir string) *core.Store { return mustOpen(t, dir) },
		"ManyLogsAndTables": func(dir string) *core.Store {
			engine, err := openEngine(vfs.Default, dir, tinyTuning)
			check(t, err)
			backend, err := packed.Open(ctx, engine, packed.TinyOptions())
			check(t, err)
			return core.New(backend, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
			store := open(dir)
			defer store.Close()
			// Random bytes stay as they are under compression. Each has its own, so none refers back.
			var secrets [][]byte
			found := func() int {
				files := slices.Concat(slices.Collect(maps.Values(contents(t, dir)))...)
				return len(slices.DeleteFunc(slices.Clone(secrets), func(secret []byte) bool { return !bytes.Contains(files, secret[8:24]) }))
			}
			for round := range 3 {
				stream := fmt.Sprint("erased/", round)
				for n := range 60 {
					secrets = append(secrets, noise(random, 32))
					check(t, errors.Join(appendTo(store, stream, secrets[len(secrets)-1]), appendTo(store, "kept", noise(random, 400))))
					if n == 30 && round == 1 {
						check(t, appendTo(store, "kept", noise(random, 3<<20)))
					}
				}
				if count := found(); count < 55 {
					t.Fatalf("the search finds only %d of 60 secrets before their erasure", count)
				}
				check(t, errors.Join(store.DeleteStream(ctx, stream), store.Purge(ctx)))
				if count := found(); count > 0 {
					t.Fatalf("round %d: %d secrets are still in the files", round, count)
				}
			}
			_, err := store.Verify(ctx)
			check(t, err)
		})
	}
}

// flipIn damages every file that has the bytes, in the middle of them.
func flipIn(t *testing.T, dir string, wanted []byte) {
	t.Helper()
	flipped := false
	for path, data := range contents(t, dir) {
		if at := bytes.Index(data, wanted); at >= 0 {
			data[at+len(wanted)/2] ^= 1
			check(t, os.WriteFile(path, data, 0o600))
			flipped = true
		}
	}
	if !flipped {
		t.Fatal("no file has the bytes")
	}
}

func TestADamagedTableIsCorruptAndSparesTheRest(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	store := mustOpen(t, dir)
	runs := make([]core.Run, 400)
	for n := range runs {
		runs[n] = core.Run{Stream: fmt.Sprintf("s/%03d", n), Events: []core.NewEvent{{Payload: noise(random, 3000)}}}
	}
	_, err := store.AppendMany(ctx, runs, nil)
	check(t, errors.Join(err, store.Close()))
	flipIn(t, dir, runs[200].Events[0].Payload[100:132])

	store = mustOpen(t, dir)
	_, _, err = store.Load(ctx, "s/200")
	wantCode(t, err, core.ErrCorrupt)
	report, err := store.Verify(ctx)
	wantCode(t, err, core.ErrCorrupt)
	if !slices.ContainsFunc(report.Problems, func(problem *core.Error) bool { return problem.Stream == "s/200" }) {
		t.Errorf("Verify does not name the stream: %v", report.Problems)
	}
	check(t, store.Export(ctx, &bytes.Buffer{}, &core.ExportOptions{Streams: []string{"s/000", "s/100", "s/399"}}))
	check(t, appendTo(store, "s/399", nil))
}

func TestDamageInsideALogIsNotItsEnd(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	store := mustOpen(t, dir)
	early := noise(random, 32)
	check(t, appendTo(store, "a", early))
	// Pebble looks for proof of later syncs in the log's following blocks, of 32 KiB each.
	for range 100 {
		check(t, appendTo(store, "a", noise(random, 1000)))
	}
	crashed := t.TempDir()
	for path, data := range contents(t, dir) {
		check(t, os.WriteFile(filepath.Join(crashed, filepath.Base(path)), data, 0o600))
	}
	flipIn(t, crashed, early)
	_, err := Open(crashed, nil)
	wantCode(t, err, core.ErrCorrupt)
}

func TestDamageToTheLastCommitOfAClosedStoreIsNoticed(t *testing.T) {
	dir, last := t.TempDir(), noise(rand.New(rand.NewPCG(1, 1)), 32)
	store := mustOpen(t, dir)
	check(t, errors.Join(appendTo(store, "a", last), store.Close()))
	flipIn(t, dir, last)
	_, err := Open(dir, nil)
	wantCode(t, err, core.ErrCorrupt)
}
