//go:build install

package installtests

import (
	"debug/buildinfo"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/ferrylog/ferrylog"

// newRepository commits the working tree, without what git ignores, to a new repository.
func newRepository(t *testing.T) shell {
	repository := shell{dir: t.TempDir()}
	names := shell{dir: checkout}.run(t, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		content, err := os.ReadFile(filepath.Join(checkout, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue // deleted, and not yet committed
		}
		must(t, err)
		must(t, os.MkdirAll(repository.in(filepath.Dir(name)).dir, 0o700))
		must(t, os.WriteFile(filepath.Join(repository.dir, name), content, 0o600))
	}
	repository.run(t, "git", "init", "--initial-branch=main")
	repository.run(t, "git", "add", ".")
	repository.run(t, "git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--no-gpg-sign", "-m", "Copy")
	return repository
}

func TestNpmInstallsFromAGitURL(t *testing.T) {
	project := newBareProject(t)
	project.run(t, "npm", "install", "git+file://"+newRepository(t).dir)
	checkResult(t, project.run(t, "node", "node.js"))
}

func TestGoInstallsFromAGitURL(t *testing.T) {
	project, bin := newProject(t, "go"), t.TempDir()
	cache, proxies, _ := strings.Cut(project.run(t, "go", "env", "GOMODCACHE", "GOPROXY"), "\n")
	project.env = []string{
		"GOPRIVATE=github.com/ferrylog", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + newRepository(t).dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		// The user's module cache serves the dependencies, and does not get this copy of Ferrylog.
		"GOMODCACHE=" + t.TempDir(), "GOPROXY=file://" + cache + "/cache/download," + proxies,
		"GOFLAGS=-modcacherw -trimpath -buildvcs=false", "CGO_ENABLED=0", "GOBIN=" + bin,
	}

	t.Run("library", func(t *testing.T) {
		project.run(t, "go", "mod", "init", "shop")
		project.run(t, "go", "get", module+"/pebblestore@main")
		project.run(t, "go", "install")
		program := filepath.Join(bin, "shop")
		checkResult(t, project.run(t, program))
		for _, linked := range modulesOf(t, program) {
			if strings.Contains(linked, "/jackc/") || strings.Contains(linked, "/hack-pad/") || strings.Contains(linked, "/chromedp/") {
				t.Errorf("a program on Pebble links %s", linked)
			}
		}
	})
	t.Run("command", func(t *testing.T) {
		project.run(t, "go", "install", module+"/cmd/ferrylog@main")
		checkCommand(t, filepath.Join(bin, "ferrylog"))
	})
}

func TestMakeDist(t *testing.T) {
	repository := newRepository(t)
	repository.run(t, "make", "dist")
	release := repository.in("release")
	programs, err := filepath.Glob(filepath.Join(release.dir, "*", "ferrylog*"))
	must(t, err)
	var systems []string
	for _, program := range programs {
		info, err := buildinfo.ReadFile(program)
		must(t, err)
		built := map[string]string{}
		for _, setting := range info.Settings {
			built[setting.Key] = setting.Value
		}
		systems = append(systems, built["GOOS"])
		checkNotices(t, filepath.Dir(program), modulesOf(t, program))
		if built["GOOS"] == runtime.GOOS && built["GOARCH"] == runtime.GOARCH {
			checkCommand(t, program)
		}
	}
	if !slices.Equal(slices.Compact(systems), []string{"darwin", "linux", "windows"}) {
		t.Errorf("there are binaries for %v", systems)
	}

	tarballs, err := filepath.Glob(filepath.Join(release.dir, "*.tgz"))
	must(t, err)
	project := withoutGo(t, newBareProject(t))
	project.run(t, "npm", append([]string{"install", "--offline"}, tarballs...)...)
	checkResult(t, project.run(t, "node", "node.js"))
}

func modulesOf(t *testing.T, program string) (modules []string) {
	info, err := buildinfo.ReadFile(program)
	must(t, err)
	for _, dependency := range info.Deps {
		modules = append(modules, dependency.Path)
	}
	return modules
}

// checkCommand takes an event through a backup and a restore.
func checkCommand(t *testing.T, program string) {
	work := shell{dir: t.TempDir()}
	must(t, os.WriteFile(filepath.Join(work.dir, "log.jsonl"), []byte(`{"stream":"cart/1","type":"Added"}`), 0o600))
	work.run(t, program, "append", "events", "log.jsonl")
	work.run(t, program, "backup", "events", "-o", "backup.nxch")
	work.run(t, program, "restore", "restored", "backup.nxch")
	if got := work.run(t, program, "read", "restored"); !strings.Contains(got, `"Added"`) || got != work.run(t, program, "read", "events") {
		t.Errorf("the restored store has %q", got)
	}
}
