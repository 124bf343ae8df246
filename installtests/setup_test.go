package installtests

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrylog/ferrylog/browsertests/browser"
)

const checkout = ".."

// jobResult is what testdata/js/job.js gives, and what testdata/go prints.
const jobResult = "cart/1 1 Added, cart/1 2 Paid"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell runs programs in a directory, with env added to their environment.
type shell struct {
	dir string
	env []string
}

func (s shell) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	quiet := []string{"NEXT_TELEMETRY_DISABLED=1", "npm_config_audit=false", "npm_config_fund=false", "npm_config_update_notifier=false"}
	cmd.Dir, cmd.WaitDelay = s.dir, 10*time.Second
	cmd.Env = append(append(cmd.Environ(), quiet...), s.env...)
	return cmd
}

// run returns the program's output. It ends the test if the program fails, or does not end by itself.
func (s shell) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	defer cancel()
	cmd := s.command(ctx, program, args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func (s shell) in(dir string) shell { return shell{filepath.Join(s.dir, dir), s.env} }

// pack makes the tarball of the package as it was last built.
func pack(t *testing.T) string {
	dir := t.TempDir()
	return filepath.Join(dir, shell{dir: checkout}.run(t, "npm", "pack", "--ignore-scripts", "--silent", "--pack-destination", dir))
}

// newProject copies a directory of testdata to one outside the checkout.
func newProject(t *testing.T, name string) shell {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))))
	return shell{dir: dir}
}

// newBareProject has the JavaScript apps without the tools that their package.json lists.
func newBareProject(t *testing.T) shell {
	project := newProject(t, "js")
	must(t, os.Remove(filepath.Join(project.dir, "package-lock.json")))
	must(t, os.WriteFile(filepath.Join(project.dir, "package.json"), []byte(`{"type":"module"}`), 0o600))
	return project
}

// withoutGo leaves only Node and a shell on the PATH.
func withoutGo(t *testing.T, s shell) shell {
	bin := t.TempDir()
	for _, name := range []string{"node", "npm", "sh"} {
		program, err := exec.LookPath(name)
		must(t, err)
		must(t, os.Symlink(program, filepath.Join(bin, name)))
	}
	return shell{s.dir, []string{"PATH=" + bin}}
}

func checkResult(t *testing.T, got string) {
	t.Helper()
	if got != jobResult {
		t.Errorf("got %q, want %q", got, jobResult)
	}
}

// serveStrictly serves a directory under a sub-path and the policy that the docs give, and returns its URL.
func serveStrictly(t *testing.T, dir string) string {
	const policy = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self'; connect-src 'self'"
	files := http.StripPrefix("/sub/path", http.FileServer(http.Dir(dir)))
	site := browser.Serve(browser.Site{Handlers: map[string]http.Handler{
		"/sub/path/": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			files.ServeHTTP(w, r)
		}),
	}})
	t.Cleanup(site.Close)
	return site.URL + "/sub/path/"
}

// checkPage opens a page that runs the job, and waits for the result in its <output>.
func checkPage(t *testing.T, url string) {
	t.Helper()
	b, err := browser.Start(context.Background(), browser.Options{})
	must(t, err)
	defer b.Close()
	tab, err := b.NewTab(url)
	must(t, err)
	var result string
	err = tab.Eval(&result, `async () => {
		const result = () => document.querySelector('output')?.textContent
		while (!result()) await new Promise((resolve) => setTimeout(resolve, 20))
		return result()
	}`)
	if err != nil || len(tab.Exceptions()) > 0 {
		t.Fatalf("%v\n%s", err, strings.Join(tab.Console(), "\n"))
	}
	checkResult(t, result)
}
