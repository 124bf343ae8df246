//go:build unix

package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// host is where and as whom the programs run. They refuse to run as root, and get "nobody" then.
type host struct {
	dir  string
	user *syscall.Credential
}

func newHost() (h host, err error) {
	if h.dir, err = os.MkdirTemp("", "pgtest-"); err != nil || os.Geteuid() != 0 {
		return h, err
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return h, err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	h.user = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return h, errors.Join(uidErr, gidErr, os.Chown(h.dir, uid, gid))
}

// command finds a program on PATH or where Debian puts it.
func (h host) command(name string, arguments ...string) (*exec.Cmd, error) {
	versions, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	candidates := []string{name, "/usr/sbin/" + name}
	if len(versions) > 0 {
		candidates = append(candidates, versions[len(versions)-1])
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			command := exec.Command(path, arguments...)
			command.Dir, command.SysProcAttr = h.dir, &syscall.SysProcAttr{Credential: h.user}
			quitWithParent(command.SysProcAttr)
			return command, nil
		}
	}
	return nil, fmt.Errorf("%s is not installed: run `make postgresql`", name)
}

type process struct {
	*os.Process
	exited chan struct{}
}

const startTimeout = time.Minute

// serve starts a program, and waits until it takes connections at the URL.
func (h host) serve(url, name string, arguments ...string) (*process, error) {
	command, err := h.command(name, arguments...)
	if err != nil {
		return nil, err
	}
	log, err := os.CreateTemp(h.dir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &process{command.Process, make(chan struct{})}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	go func() {
		_ = command.Wait()
		cancel()
		close(p.exited)
	}()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if conn, err := pgconn.Connect(ctx, url); err == nil {
			return p, conn.Close(ctx)
		}
	}
	p.stop(syscall.SIGKILL)
	output, _ := os.ReadFile(log.Name())
	return nil, fmt.Errorf("%s did not start:\n%s", name, output)
}

func (p *process) stop(signal os.Signal) {
	if p != nil {
		_ = p.Signal(signal)
		<-p.exited
	}
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}
