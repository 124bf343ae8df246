package pebblestore

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/ferrylog/ferrylog/core/packed"
)

const stagedPrefix = "staged-"

// ingest writes a large change straight into tables, which Pebble adopts in one atomic step. Through
// the log and the memtable, each byte would be copied three times and written twice.
func (e *engine) ingest(change *packed.Change) error {
	tables := splitIntoTables(sortedEdits(change), e.tuning.table)
	paths := make([]string, len(tables), len(tables)+len(change.Spills))
	var writers errgroup.Group
	// Some are always waiting for the disk.
	writers.SetLimit(runtime.GOMAXPROCS(0) + 2)
	for i := range tables {
		writers.Go(func() (err error) {
			paths[i], err = e.stageTable(tables[i])
			return err
		})
	}
	if err := writers.Wait(); err != nil {
		// Pebble knows nothing of these files yet, so the store can go on.
		return err
	}
	for _, spill := range change.Spills {
		paths = append(paths, string(spill))
	}
	return e.outcome(e.db.Ingest(context.Background(), paths))
}

// Spill writes a table for the next ingestion.
func (e *engine) Spill(puts []packed.Put) (spill packed.Spill, err error) {
	err = e.use(func() error {
		if err := e.checkRoom(uint64(sizeOf(puts))); err != nil {
			return err
		}
		path, err := e.stageTable(sortedEdits(&packed.Change{Puts: puts}))
		spill = packed.Spill(path)
		return err
	})
	return spill, err
}

func (e *engine) DropSpills() { _ = e.removeStagedTables() }

// stageTable writes a table that is no part of the store until it is ingested.
func (e *engine) stageTable(edits []edit) (path string, err error) {
	path = e.disk.PathJoin(e.dir, stagedPrefix+strconv.FormatUint(e.stagedTables.Add(1), 10))
	if err = e.writeTable(path, edits); err != nil {
		_ = e.fuse.Remove(path)
	}
	return path, err
}

// edit puts a value at First or, without a value, deletes the span.
type edit struct {
	packed.Span
	value []byte
}

// sortedEdits returns the change in key order, with no two spans that overlap.
func sortedEdits(change *packed.Change) []edit {
	edits := make([]edit, 0, len(change.Deletes)+len(change.Puts))
	for _, span := range change.Deletes {
		edits = append(edits, edit{Span: span})
	}
	for _, put := range change.Puts {
		edits = append(edits, edit{packed.Span{Partition: put.Partition, First: put.Number, Last: put.Number}, put.Value})
	}
	slices.SortFunc(edits, func(a, b edit) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.First, b.First))
	})
	merged := edits[:1]
	for _, next := range edits[1:] {
		if last := &merged[len(merged)-1]; next.Partition == last.Partition && next.First <= last.Last {
			last.Last = max(last.Last, next.Last)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// splitIntoTables gives each partition tables of its own. The deletes that precede its new pages
// get one too, so that those pages overlap nothing and need no compaction.
func splitIntoTables(edits []edit, tableBytes int) (tables [][]edit) {
	start, size := 0, 0
	for i, next := range edits {
		if i > start && (next.Partition != edits[start].Partition || size >= tableBytes || size == 0 && next.value != nil) {
			tables = append(tables, edits[start:i])
			start, size = i, 0
		}
		size += len(next.value)
	}
	return append(tables, edits[start:])
}

func (e *engine) writeTable(path string, edits []edit) error {
	file, err := e.disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	// The disk then writes the start of the table while the rest is being built.
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: 2 << 20})
	options := e.options.MakeWriterOptions(0, e.db.TableFormat())
	// $all is read in bulk, and decompressing would take a third of that time. Other pages come compressed.
	options.Compression = sstable.NoCompression
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), options)
	for i := 0; i < len(edits) && err == nil; i++ {
		edit := &edits[i]
		if first := encodeKey(edit.Partition, edit.First); edit.value != nil {
			err = table.Set(first, edit.value)
		} else {
			err = table.DeleteRange(first, encodeKey(edit.Partition, edit.Last+1))
		}
	}
	return cmp.Or(err, table.Close())
}

// removeStagedTables clears away what a failed or interrupted ingestion has left.
func (e *engine) removeStagedTables() error {
	names, err := e.disk.List(e.dir)
	for _, name := range names {
		if strings.HasPrefix(name, stagedPrefix) {
			_ = e.fuse.Remove(e.disk.PathJoin(e.dir, name))
		}
	}
	return err
}
