package main

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func get(t *testing.T, web *http.Client, url, token string, status int) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := web.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if must(t, err); response.StatusCode != status {
		t.Fatalf("%s: %s %s", url, response.Status, body)
	}
	return string(body)
}

func TestServeMakesATokenWhereItHasNone(t *testing.T) {
	t.Parallel()
	s := newShell(t).with(tokenVariable + "=")
	server, url := s.serve("store")
	s.fails("unauthenticated", "info", url)
	s.with(tokenVariable+"=wrong").fails("unauthenticated", "info", url)
	contains(t, s.with(tokenVariable+"="+strings.TrimPrefix(server.line(), "token: ")).run("info", url), `"admin":[""]`)
}

func TestServeRefusesAJWTAsTheOperatorsToken(t *testing.T) {
	t.Parallel()
	s := newShell(t).with(secretVariable + "=" + strings.Repeat("secret", 6))
	s.with(tokenVariable+"="+s.run("token", "nightly", "--read-all")).fails("invalid", "serve", "store", "--listen", "127.0.0.1:0")
}

func TestServeWithJWTsLogsMetricsAndShutdown(t *testing.T) {
	t.Parallel()
	s := newShell(t).with(tokenVariable+"=", secretVariable+"="+strings.Repeat("k", 32), "FERRYLOG_LOG_LEVEL=debug")
	server, url := s.serve("store")
	token := strings.TrimSpace(s.run("token", "ann", "--read", "s", "--write", "s/1", "--write", "a,b"))
	ann := s.with(tokenVariable + "=" + token)
	contains(t, ann.run("info", url), `"subject":"ann","read":["s"],"write":["a,b","s/1"],"admin":[]`)
	s.with(tokenVariable+"="+s.run("token", "ann", "--read-all", "--jwt-audience", "other")).fails("unauthenticated", "info", url)
	s.expect(exitUsage, "", "token", "ann", "--read", "")

	follower := ann.start("read", url, "--follow")
	_, stderr := ann.expect(exitFailure, `{"stream":"s/1","type":"T","data":"private words"}`+"\n"+numbered(2, 2), "append", url)
	contains(t, stderr, "ferrylog: forbidden: line 2")
	_, stderr = ann.expect(exitFailure, numbered(1, 2), "append", url, "--atomic")
	contains(t, stderr, "ferrylog: forbidden: line 2")
	contains(t, follower.line(), "private words", `"author":"ann"`)
	ann.fails("forbidden", "backup", url, "-o", "backup")

	get(t, http.DefaultClient, url+"/healthz", "", http.StatusOK)
	get(t, http.DefaultClient, url+"/metrics", token, http.StatusUnauthorized)
	contains(t, get(t, http.DefaultClient, url+"/metrics", strings.TrimSpace(s.run("token", metricsSubject)), http.StatusOK),
		`ferrylog_requests_total{code="ok",route="/v1/append"} 1`, "ferrylog_position 1")

	must(t, server.interrupt())
	must(t, follower.interrupt())
	log := server.stderr.String()
	contains(t, log, `"route":"/v1/subscribe","subject":"ann","status":200,"code":"unavailable"`)
	for line := range strings.Lines(log) {
		if !json.Valid([]byte(line)) || strings.Contains(line, token) || strings.Contains(line, "private") || strings.Contains(line, "WARN") {
			t.Errorf("logged %s", line)
		}
	}
}

func TestServeWithTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewUnstartedServer(nil) // it has a certificate for 127.0.0.1, and a client that trusts it
	lender.EnableHTTP2 = true
	lender.StartTLS()
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	s := newShell(t)
	must(t, os.WriteFile(s.path("cert"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(s.path("key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	_, url := s.serve("store", "--tls-cert", "cert", "--tls-key", "key")
	contains(t, url, "https://")
	contains(t, get(t, lender.Client(), url+"/v1/info", testToken, http.StatusOK), `"subject":"operator"`)
}

func TestTheHandlerLinksNoneOfTheCommandsLibraries(t *testing.T) {
	t.Parallel()
	linked, err := exec.Command("go", "list", "-deps", "../../server", "../../client").Output()
	must(t, err)
	for _, library := range []string{"prometheus", "jwt", "urfave", "pgx", "pebble"} {
		if strings.Contains(string(linked), library) {
			t.Errorf("server or client links %s", library)
		}
	}
}
