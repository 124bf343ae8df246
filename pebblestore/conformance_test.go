package pebblestore

import (
	"context"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/core/storetest"
	"github.com/ferrylog/ferrylog/internal/lz/lztest"
)

// tinyTuning makes a few events enough for flushes, compactions and ingestions of several tables.
var tinyTuning = tuning{cache: 1 << 20, minFree: 1 << 20, memTable: 64 << 10, ingest: 4000, table: 8000}

func fixtureOf(open func() (*engine, error), options packed.Options) storetest.Fixture {
	var newest *engine
	return storetest.Fixture{
		Open: func() (_ core.Backend, err error) {
			if newest, err = open(); err != nil {
				return nil, err
			}
			return packed.Open(context.Background(), newest, options)
		},
		Dump: func() (map[string][]byte, error) {
			iterator, err := newest.db.NewIter(nil)
			if err != nil {
				return nil, err
			}
			dump := map[string][]byte{}
			for iterator.First(); iterator.Valid(); iterator.Next() {
				name := packed.Partition(iterator.Key()[0]).String()
				dump[name] = append(append(dump[name], iterator.Key()...), lztest.Searchable(iterator.Value())...)
			}
			return dump, iterator.Close()
		},
	}
}

// racing says that the race detector is on, which would make a million streams take minutes.
func racing() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Fixture {
		dir := t.TempDir()
		fixture := fixtureOf(func() (*engine, error) { return openOnDisk(dir, Options{}) }, packed.NativeOptions())
		if !racing() {
			fixture.ManyStreams = 1_000_000
		}
		return fixture
	})
}

func TestModelWithTinyTables(t *testing.T) {
	options := packed.TinyOptions()
	options.MergeInline = false
	storetest.RunModel(t, 1, func(*testing.T) storetest.Fixture {
		disk := vfs.NewMem()
		return fixtureOf(func() (*engine, error) { return openIn(disk) }, options)
	})
}

const testDir = "/data/store"

func openIn(disk vfs.FS) (*engine, error) {
	if err := claim(disk, testDir, false); err != nil {
		return nil, storageError(err)
	}
	return openEngine(disk, testDir, tinyTuning)
}
