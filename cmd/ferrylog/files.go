package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ferrylog/ferrylog/core"
)

// withInput runs use on a file, or on stdin for "" and "-", with a bar that follows the reading.
func withInput(name, doing string, use func(in io.Reader, bar *progress) error) (err error) {
	file := os.Stdin
	if name != "" && name != "-" {
		if file, err = os.Open(name); err != nil {
			return err
		}
		defer file.Close()
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return core.Errorf(core.ErrInvalid, "%s is a directory, and a file is needed here", name)
	}
	bar := &progress{}
	if !isTerminal(file) {
		bar = newProgress(doing)
	}
	defer bar.clear()
	if info.Mode().IsRegular() {
		bar.size = info.Size()
	}
	return use(io.TeeReader(file, bar), bar)
}

// asText follows a byte order mark, as Windows tools write one, and otherwise changes nothing.
func asText(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// writeOutput lets write fill a file, or stdout for "-". A file appears whole or not at all.
func writeOutput(name string, write func(io.Writer) error) error {
	if name == "-" {
		if isTerminal(os.Stdout) {
			return core.Errorf(core.ErrInvalid, "a chunk is binary: send it to a file or a pipe")
		}
		return write(os.Stdout)
	}
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		// A device or a named pipe must not be replaced.
		file, err := os.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	return replaceFile(name, write)
}

func replaceFile(name string, write func(io.Writer) error) error {
	draft, err := os.CreateTemp(filepath.Dir(name), ".ferrylog-*.partial")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", name, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	if err = write(draft); err == nil {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), name); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(name)); err == nil {
		_ = dir.Sync() // not every system can sync a directory
		_ = dir.Close()
	}
	return nil
}
