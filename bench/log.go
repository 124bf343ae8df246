package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ferrylog/ferrylog/core"
)

// readLog reads a workload from JSON Lines of {"stream","type","data"}. Its name is the file's.
func readLog(path string) (workload, error) {
	file, err := os.Open(path)
	if err != nil {
		return workload{}, err
	}
	defer file.Close()
	var in io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if in, err = gzip.NewReader(file); err != nil {
			return workload{}, err
		}
	}
	var w workload
	w.name, _, _ = strings.Cut(filepath.Base(path), ".")
	var events []event
	versions := map[string]uint64{}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, core.MaxAppend)
	for number := 1; lines.Scan(); number++ {
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		var line struct {
			Stream, Type string
			Data         json.RawMessage
		}
		if err := json.Unmarshal(text, &line); err != nil {
			return w, fmt.Errorf("line %d: %w", number, err)
		}
		if line.Stream == "" || line.Type == "" || line.Data == nil {
			return w, fmt.Errorf("line %d needs a stream, a type and data", number)
		}
		if versions[line.Stream]++; versions[line.Stream] == 1 {
			w.streams = append(w.streams, line.Stream)
		}
		events = append(events, event{line.Stream, versions[line.Stream], line.Type, line.Data})
	}
	if lines.Err() == nil && len(events) == 0 {
		return w, fmt.Errorf("%s has no events", path)
	}
	w.count, w.events = len(events), slices.Values(events)
	return w, lines.Err()
}
