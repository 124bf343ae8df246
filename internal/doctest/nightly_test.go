package doctest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
	"github.com/ferrylog/ferrylog/server"
)

func TestTheNightlyJobSavesABackupAndTheErasures(t *testing.T) {
	samples := readPage(t, filepath.Join(root, "docs/operations.md")).samples
	job := samples[slices.IndexFunc(samples, func(s sample) bool { return s.place == "docs/operations.md#backup-and-restore" })]

	store := memstore.Open()
	defer store.Close()
	for _, stream := range []string{"user/1", "user/2"} {
		_, err := store.Append(t.Context(), stream, []core.NewEvent{{Type: "Joined"}}, nil)
		must(t, err)
	}
	must(t, store.DeleteStream(t.Context(), "user/1"))
	handler, err := server.New(store, func(*http.Request) (server.Grant, error) {
		return server.Grant{Subject: "nightly-backup", Admin: core.Scope{""}}, nil
	}, nil)
	must(t, err)
	site := httptest.NewServer(handler)
	defer site.Close()
	defer handler.Close()

	bin, dir := t.TempDir(), t.TempDir()
	run(t, root, "go", "build", "-o", bin, "./cmd/ferrylog")
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("SERVER_URL", site.URL)
	run(t, dir, "sh", "-c", job.code)
	run(t, dir, "sh", "-c", "ferrylog verify backups/*.nxch && grep user/1 erasures/*.jsonl")
}
