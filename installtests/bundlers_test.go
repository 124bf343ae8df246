//go:build install

package installtests

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestTarballWithTools(t *testing.T) {
	tarball, project := pack(t), withoutGo(t, newProject(t, "js"))
	project.run(t, "npm", "install", "--ignore-scripts", tarball)
	tool := func(name string) string { return filepath.Join(project.dir, "node_modules/.bin", name) }

	t.Run("publint", func(t *testing.T) { project.run(t, tool("publint"), "--strict", tarball) })
	t.Run("arethetypeswrong", func(t *testing.T) {
		// The two that are left out are files for a bundler to copy, and export nothing.
		project.run(t, tool("attw"), tarball, "--profile", "esm-only", "--no-definitely-typed", "--exclude-entrypoints", "ferrylog.wasm", "worker.js")
	})
	t.Run("Vite dev", func(t *testing.T) {
		url, _ := project.in("vite").serve(t, tool("vite"), "--host", "127.0.0.1", "--strictPort")
		checkPage(t, url)
	})
	t.Run("Vite build", func(t *testing.T) {
		project.in("vite").run(t, tool("vite"), "build", "--base", "/sub/path/")
		checkPage(t, serveStrictly(t, project.in("vite/dist").dir))
	})
	t.Run("webpack", func(t *testing.T) {
		project.in("webpack").run(t, tool("webpack"), "--mode", "production")
		checkPage(t, serveStrictly(t, project.in("webpack").dir))
	})
	t.Run("Next.js", func(t *testing.T) {
		project.in("next").run(t, tool("next"), "build")
		url, html := project.in("next").serve(t, tool("next"), "start", "--hostname", "127.0.0.1")
		if !strings.Contains(html, "<p>loading</p>") {
			t.Errorf("the server did not render the hooks' first state:\n%s", html)
		}
		checkPage(t, url)
	})
}

// serve runs a program that takes --port until the test ends, and returns its URL and its first page.
func (s shell) serve(t *testing.T, program string, args ...string) (url, html string) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	cmd := s.command(t.Context(), program, append(args, "--port", strconv.Itoa(free.Addr().(*net.TCPAddr).Port))...)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })

	url = "http://" + free.Addr().String()
	response, err := http.Get(url)
	for deadline := time.Now().Add(2 * time.Minute); err != nil && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
		response, err = http.Get(url)
	}
	must(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(t, err)
	return url, string(page)
}
