package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// fuse is the file system and the logger that Pebble sees.
//
// Pebble answers a failed write by ending the process, often from a goroutine of its own or with
// its locks in a state that no recover can mend. So it is never shown one. The first failure blows
// the fuse, and from then on writes seem to succeed and reach nothing. The files stay as a power
// cut at that moment would leave them, which Pebble recovers from. In return, the engine must trust
// no result of Pebble's without asking the fuse afterwards.
type fuse struct {
	vfs.FS
	// life ends when the fuse blows.
	life context.Context
	blow context.CancelCauseFunc
	// freshLogs counts the purges that are running. A reused log would keep its old bytes.
	freshLogs atomic.Int32
}

func newFuse(disk vfs.FS) *fuse {
	life, blow := context.WithCancelCause(context.Background())
	return &fuse{FS: disk, life: life, blow: blow}
}

// fault returns what blew the fuse, or nil.
func (f *fuse) fault() error { return context.Cause(f.life) }

// pass runs a write unless the fuse has blown, and says whether it was done.
func (f *fuse) pass(write func() error) bool {
	if f.fault() != nil {
		return false
	}
	err := write()
	if err != nil {
		f.blow(err)
	}
	return err == nil
}

func (f *fuse) Infof(string, ...any)  {}
func (f *fuse) Errorf(string, ...any) {}

func (f *fuse) Fatalf(format string, args ...any) { f.blow(fmt.Errorf(format, args...)) }

func (f *fuse) open(open func() (vfs.File, error)) (vfs.File, error) {
	var file vfs.File
	if !f.pass(func() (err error) { file, err = open(); return err }) {
		file = vfs.NewMemFile(nil)
	}
	return fusedFile{file, f}, nil
}

func (f *fuse) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	// Pebble points a marker at its first manifest before that file's name is durable. A power cut
	// that kept only the marker would leave a new store that cannot be opened.
	if strings.HasPrefix(f.PathBase(name), "marker.manifest.") {
		_ = syncDirectory(f, f.PathDir(name)) // a failure blows the fuse
	}
	return f.open(func() (vfs.File, error) { return f.FS.Create(name, category) })
}

func (f *fuse) OpenDir(name string) (vfs.File, error) {
	return f.open(func() (vfs.File, error) { return f.FS.OpenDir(name) })
}

func (f *fuse) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if f.freshLogs.Load() > 0 {
		_ = f.Remove(old)
		return f.Create(name, category)
	}
	return f.open(func() (vfs.File, error) { return f.FS.ReuseForWrite(old, name, category) })
}

// Link may fail in the open: Pebble then copies the file, as it must where there are no hard links.
func (f *fuse) Link(old, name string) (err error) {
	f.pass(func() error { err = f.FS.Link(old, name); return nil })
	return err
}

func (f *fuse) Rename(old, name string) error {
	f.pass(func() error { return f.FS.Rename(old, name) })
	return nil
}

func (f *fuse) Remove(name string) error {
	f.pass(func() error {
		if err := f.FS.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
	return nil
}

func (f *fuse) Unwrap() vfs.FS { return f.FS }

type fusedFile struct {
	vfs.File
	fuse *fuse
}

func (f fusedFile) Write(data []byte) (int, error) {
	f.fuse.pass(func() error { _, err := f.File.Write(data); return err })
	return len(data), nil
}

func (f fusedFile) Sync() error {
	f.fuse.pass(f.File.Sync)
	return nil
}

func (f fusedFile) SyncData() error {
	f.fuse.pass(f.File.SyncData)
	return nil
}

func (f fusedFile) SyncTo(length int64) (full bool, _ error) {
	f.fuse.pass(func() (err error) { full, err = f.File.SyncTo(length); return err })
	return full, nil
}

func (f fusedFile) Close() error {
	if err := f.File.Close(); err != nil {
		f.fuse.blow(err)
	}
	return nil
}
