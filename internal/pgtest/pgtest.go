//go:build unix

// Package pgtest runs a real, throwaway PostgreSQL on loopback, for tests and benchmarks.
package pgtest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
)

// Server is a PostgreSQL cluster of its own in a temporary directory. Its commits are durable.
type Server struct {
	host
	port    int
	running *process
	schemas atomic.Int64
}

// Start starts a server that lasts until the end of the test. It fails the test if it cannot.
func Start(t testing.TB) *Server {
	t.Helper()
	s, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// New starts a server, which the caller must Close.
func New() (*Server, error) {
	h, err := newHost()
	if err != nil {
		return nil, err
	}
	s := &Server{host: h}
	if s.port, err = freePort(); err == nil {
		err = s.initialize()
	}
	if err == nil {
		err = s.start()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) initialize() error {
	// The ICU collation does not sort by bytes, like those of most real databases.
	initdb, err := s.command("initdb", "--pgdata", s.DataDir(), "--username=postgres", "--auth=trust", "--no-sync",
		"--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US")
	if err != nil {
		return err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return nil
}

func (s *Server) start() (err error) {
	s.running, err = s.serve(s.URL(), "postgres", "-D", s.DataDir(), "-p", fmt.Sprint(s.port),
		"-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=", "-c", "max_connections=200")
	return err
}

// DataDir is the cluster's directory.
func (s *Server) DataDir() string { return filepath.Join(s.dir, "data") }

// URL is that of the server's database, for its superuser. It has a query, so "&name=value" adds to it.
func (s *Server) URL() string { return urlOf(s.port) }

func urlOf(port int) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", port)
}

// NewSchema returns a name that it has not returned before.
func (s *Server) NewSchema() string { return fmt.Sprint("store_", s.schemas.Add(1)) }

// NewURL is the URL of a store that does not exist yet.
func (s *Server) NewURL() string { return s.URL() + "&schema=" + s.NewSchema() }

// Restart stops the server as a crash does, and starts it again on the same port.
func (s *Server) Restart() error {
	s.running.stop(syscall.SIGQUIT)
	return s.start()
}

// Close stops the server and removes its files.
func (s *Server) Close() {
	s.running.stop(syscall.SIGQUIT)
	_ = os.RemoveAll(s.dir)
}

// StartPgBouncer puts PgBouncer, in transaction mode, before the server until the end of the test.
// It returns a URL like that of the server.
func (s *Server) StartPgBouncer(t testing.TB) string {
	t.Helper()
	port, err := freePort()
	base := filepath.Join(s.dir, fmt.Sprint("pgbouncer-", port))
	settings := fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = trust
auth_file = %s.users
pool_mode = transaction
`, s.port, port, base)
	err = errors.Join(err, os.WriteFile(base+".ini", settings, 0o644), os.WriteFile(base+".users", []byte(`"postgres" ""`+"\n"), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	running, err := s.serve(urlOf(port), "pgbouncer", base+".ini")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { running.stop(syscall.SIGKILL) })
	return urlOf(port)
}
