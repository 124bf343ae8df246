package pebblestore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

// An empty file marks a directory as ours. Its name has the format version, so that a newer store
// is refused before Pebble, which writes as it opens, has seen it.
const markerPrefix = "ferrylog-format-"

var markerName = markerPrefix + strconv.Itoa(packed.FormatVersion)

func openOnDisk(dir string, options Options) (*engine, error) {
	if dir == "" {
		return nil, core.Errorf(core.ErrInvalid, "the store's directory is not named")
	}
	disk := privateFS{vfs.Default}
	err := claim(disk, dir, options.MustExist)
	// Within one process, Pebble's lock goes by name, so each directory must have just one.
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, storageError(err)
	}
	e, err := openEngine(disk, dir, defaultTuning(options))
	if err != nil {
		return nil, err
	}
	// An older store gets this version's marker too, now that no older program can have it open.
	if _, err = disk.Stat(disk.PathJoin(dir, markerName)); err != nil {
		if err = mark(disk, dir); err != nil {
			_ = e.Close()
			return nil, storageError(err)
		}
	}
	return e, nil
}

// claim checks that dir holds a store, or marks it as a new one. It changes nothing if it refuses.
func claim(disk vfs.FS, dir string, mustExist bool) error {
	if info, err := disk.Stat(dir); err == nil && !info.IsDir() {
		return core.Errorf(core.ErrInvalid, "%s is a file, and a store is a directory", dir)
	}
	names, err := disk.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The root of a new volume has this entry.
	names = slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" })
	switch {
	case slices.ContainsFunc(names, isNewerMarker):
		return core.Errorf(core.ErrUpgrade, "the store in %s was written by a newer Ferrylog", dir)
	case slices.ContainsFunc(names, isMarker):
		return checkManifest(disk, dir, names)
	case len(names) > 0:
		return core.Errorf(core.ErrInvalid, "%s holds other files and no Ferrylog store; a new store needs a new or empty directory", dir)
	case mustExist:
		return core.Errorf(core.ErrInvalid, "there is no store in %s: %w", dir, fs.ErrNotExist)
	}
	return mark(disk, dir)
}

func isMarker(name string) bool { return strings.HasPrefix(name, markerPrefix) }

func isNewerMarker(name string) bool {
	version, err := strconv.Atoi(strings.TrimPrefix(name, markerPrefix))
	return isMarker(name) && (err != nil || version > packed.FormatVersion)
}

func isTable(name string) bool { return strings.HasSuffix(name, ".sst") }
func isLog(name string) bool   { return strings.HasSuffix(name, ".log") }

// checkManifest keeps Pebble from starting afresh over data whose list of files is lost.
func checkManifest(disk vfs.FS, dir string, names []string) error {
	found, err := pebble.Peek(dir, disk)
	if err == nil && !found.Exists && (slices.ContainsFunc(names, isTable) || slices.ContainsFunc(names, isLog)) {
		return core.Errorf(core.ErrCorrupt, "the store in %s has lost its manifest; restore it from a backup", dir)
	}
	return err
}

func mark(disk vfs.FS, dir string) error {
	// A new directory is durable only once its parent is synced.
	changed := []string{dir}
	for path := dir; path != disk.PathDir(path); path = disk.PathDir(path) {
		if _, err := disk.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		changed = append(changed, disk.PathDir(path))
	}
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	marker, err := disk.Create(disk.PathJoin(dir, markerName), vfs.WriteCategoryUnspecified)
	if err == nil {
		err = marker.Close()
	}
	for i := 0; i < len(changed) && err == nil; i++ {
		err = syncDirectory(disk, changed[i])
	}
	return err
}

func syncDirectory(disk vfs.FS, dir string) error {
	file, err := disk.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func lock(disk vfs.FS, dir string) (*pebble.Lock, error) {
	held, err := pebble.LockDirectory(dir, disk)
	if _, badFile := errors.AsType[*fs.PathError](err); err != nil && !badFile {
		return nil, core.Errorf(core.ErrBlocked,
			"the store in %s is open in another program; stop that or, for a command that takes one, give a server's URL", dir)
	}
	return held, err
}

// privateFS keeps new files from other users, also in a directory that is open to them.
type privateFS struct{ vfs.FS }

func (p privateFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := p.FS.Create(name, category)
	if err == nil {
		// This fails only on file systems that have no modes.
		_ = os.Chmod(name, 0o600)
	}
	return file, err
}
