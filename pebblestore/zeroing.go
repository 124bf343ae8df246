package pebblestore

import "github.com/cockroachdb/pebble/v2/vfs"

// zeroingFS writes zeros ahead of Pebble's logs, a step at a time. A sync of a file that has grown
// must also commit the file system's journal, and takes half as long again as one that has not.
// Pebble's own cure, reusing old logs, sets in only after many thousands of commits.
type zeroingFS struct {
	vfs.FS
	step int64
}

func (z zeroingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := z.FS.Create(name, category)
	if err != nil || !isLog(name) {
		return file, err
	}
	return &zeroedLog{File: file, step: z.step}, nil
}

func (z zeroingFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	info, err := z.Stat(old)
	if err != nil {
		return nil, err
	}
	file, err := z.FS.ReuseForWrite(old, name, category)
	if err != nil {
		return nil, err
	}
	return &zeroedLog{File: file, step: z.step, size: info.Size()}, nil
}

type zeroedLog struct {
	vfs.File
	step, written, size int64
}

var zeros [4 << 10]byte

func (l *zeroedLog) Write(data []byte) (int, error) {
	n, err := l.File.Write(data)
	l.written += int64(n)
	// Large writes would soon cover the zeros, and so only pay twice.
	if l.written > l.size && len(data) < len(zeros) {
		// Small pieces keep the system's cache pages small, and each sync writes a whole one.
		for l.size = l.written; l.size < l.written+l.step && err == nil; l.size += int64(len(zeros)) {
			_, err = l.WriteAt(zeros[:], l.size)
		}
	}
	return n, err
}

// Preallocate does nothing: room that is only reserved saves no journal commit.
func (l *zeroedLog) Preallocate(int64, int64) error { return nil }
