package pebblestore

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// tuning is the sizes of an engine, in bytes. Tests shrink them.
type tuning struct {
	cache    int64
	minFree  uint64
	memTable uint64
	// ingest is the size from which a change is written as tables, and table the size of those.
	ingest, table int
}

func defaultTuning(options Options) tuning {
	return tuning{
		// Package packed caches the pages, so this is mostly for the tables' indexes. Every page
		// that is read passes through it too, and the smaller it is, the warmer the memory that they get.
		cache:    2 << 20,
		minFree:  cmp.Or(options.MinFreeBytes, 128<<20),
		memTable: 2 << 20,
		ingest:   2 << 20,
		table:    16 << 20,
	}
}

func (t tuning) pebbleOptions(disk *fuse, held *pebble.Lock) *pebble.Options {
	never := func() bool { return false }
	options := &pebble.Options{
		FS: disk, Logger: disk, Lock: held,
		// From this version on, Pebble can tell damage in a log from the log's end.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		// Pebble takes its memtables out of the cache's budget.
		CacheSize:                   t.cache + 2*int64(t.memTable),
		MemTableSize:                t.memTable,
		MemTableStopWritesThreshold: 4,
		L0StopWritesThreshold:       1000,
		// The default ends the process. The read that met the damage reports it instead.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}},
	}
	for level := range options.Levels {
		options.TargetFileSizes[level] = int64(t.table)
		// This is for $all, whose pages come uncompressed. JSON events shrink to about a third.
		options.Levels[level].Compression = func() *sstable.CompressionProfile { return sstable.MinLZCompression }
	}
	// Both would hide deleted values in a table that lives on, out of a purge's reach.
	options.Experimental.EnableDeleteOnlyCompactionExcises = never
	options.Experimental.IngestSplit = never
	// A flush then reads no table. So it cannot fail, and Pebble would retry a failed one for ever.
	options.Experimental.DisableIngestAsFlushable = func() bool { return true }
	options.Experimental.ReadSamplingMultiplier = -1
	// Keys rise within each partition. A table that spanned two would overlap all older pages, and
	// have them rewritten at each compaction.
	options.Experimental.SpanPolicyFunc = func(start []byte) (pebble.SpanPolicy, []byte, error) {
		if len(start) == 0 {
			return pebble.SpanPolicy{}, []byte{1}, nil
		}
		return pebble.SpanPolicy{}, []byte{start[0] + 1}, nil
	}
	options.EnsureDefaults()
	return options
}
