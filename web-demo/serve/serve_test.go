package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ferrylog/ferrylog/memstore"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBusyPortGivesWayToAnotherOnLoopback(t *testing.T) {
	first, err := listen(0)
	must(t, err)
	defer first.Close()
	second, err := listen(uint(first.Addr().(*net.TCPAddr).Port))
	must(t, err)
	defer second.Close()
	for _, listener := range []net.Listener{first, second} {
		if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			t.Errorf("listening on %s", listener.Addr())
		}
	}
}

func TestSeedingTwiceWritesOnce(t *testing.T) {
	store := memstore.Open()
	defer store.Close()
	must(t, seed(t.Context(), store))
	must(t, seed(t.Context(), store))
	report, err := store.Verify(t.Context())
	must(t, err)
	if report.Events != 100_006 {
		t.Errorf("the store has %d events", report.Events)
	}
}

func TestSiteServesOnlyItsOwnPageAndCards(t *testing.T) {
	store := memstore.Open()
	defer store.Close()
	events, err := newEventServer(store)
	must(t, err)
	defer events.Close()
	site := newSite(fstest.MapFS{"index.html": {}}, events)

	const card = `{"stream":"cards/1","type":"CardAdded","data":{"title":"x"}}`
	for _, c := range []struct {
		name, host, fetchSite, token, event string
		want                                int
	}{
		{"own page", "127.0.0.1:8420", "same-origin", "laptop", card, http.StatusOK},
		{"own page by name", "localhost:8420", "same-origin", "phone", card, http.StatusOK},
		{"rebound name", "localhost.other.test:8420", "same-origin", "laptop", card, http.StatusForbidden},
		{"other site", "127.0.0.1:8420", "cross-site", "laptop", card, http.StatusForbidden},
		{"other port", "127.0.0.1:8420", "same-site", "laptop", card, http.StatusForbidden},
		{"no token", "127.0.0.1:8420", "same-origin", "", card, http.StatusUnauthorized},
		{"reader", "127.0.0.1:8420", "same-origin", "guest", card, http.StatusForbidden},
		{"unknown type", "127.0.0.1:8420", "same-origin", "laptop", strings.Replace(card, "Added", "Sold", 1), http.StatusBadRequest},
		{"title that is no text", "127.0.0.1:8420", "same-origin", "laptop", strings.Replace(card, `"x"`, "{}", 1), http.StatusBadRequest},
	} {
		request := httptest.NewRequest(http.MethodPost, "http://"+c.host+"/events/v1/append", strings.NewReader(c.event))
		request.Header.Set("Sec-Fetch-Site", c.fetchSite)
		request.Header.Set("Authorization", "Bearer "+c.token)
		response := httptest.NewRecorder()
		site.ServeHTTP(response, request)
		if response.Code != c.want {
			t.Errorf("%s: got %d, want %d: %s", c.name, response.Code, c.want, response.Body)
		}
	}
}
