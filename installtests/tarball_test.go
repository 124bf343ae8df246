package installtests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTarballNeedsNoGo(t *testing.T) {
	project := withoutGo(t, newBareProject(t))
	project.run(t, "npm", "install", "--offline", pack(t))
	dist := filepath.Join(project.dir, "node_modules/ferrylog/dist")

	t.Run("Node", func(t *testing.T) { checkResult(t, project.run(t, "node", "node.js")) })

	t.Run("script tag", func(t *testing.T) {
		site := project.in("plain").dir
		must(t, os.CopyFS(filepath.Join(site, "ferrylog"), os.DirFS(dist)))
		checkPage(t, serveStrictly(t, project.dir)+"plain/")
	})

	t.Run("notices", func(t *testing.T) {
		wasm := shell{checkout, []string{"GOOS=js", "GOARCH=wasm"}}
		modules := wasm.run(t, "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", "./wasm")
		checkNotices(t, dist, strings.Fields(modules))
	})
}

func checkNotices(t *testing.T, dir string, modules []string) {
	notices, err := os.ReadFile(filepath.Join(dir, "THIRD-PARTY-NOTICES.txt"))
	must(t, err)
	for _, want := range append(modules, "The Go Authors", "Faye Amacker") {
		if !strings.Contains(string(notices), want) {
			t.Errorf("the notices in %s do not name %s", dir, want)
		}
	}
}
