package memstore_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/core/storetest"
	"github.com/ferrylog/ferrylog/internal/lz/lztest"
	"github.com/ferrylog/ferrylog/memstore"
)

func fixture(options packed.Options, shared bool) func(*testing.T) storetest.Fixture {
	return func(*testing.T) storetest.Fixture {
		engine := memstore.NewEngine()
		return storetest.Fixture{
			Shared: shared,
			Open:   func() (core.Backend, error) { return packed.Open(context.Background(), engine.Connect(), options) },
			Dump: func() (map[string][]byte, error) {
				values, dump := engine.Dump(), map[string][]byte{}
				byNumber := func(a, b packed.Key) int { return cmp.Compare(a.Number, b.Number) }
				for _, key := range slices.SortedFunc(maps.Keys(values), byNumber) {
					name := key.Partition.String()
					dump[name] = append(fmt.Append(dump[name], key.Number), lztest.Searchable(values[key])...)
				}
				return dump, nil
			},
		}
	}
}

func TestConformance(t *testing.T) {
	t.Run("Default", func(t *testing.T) { storetest.Run(t, fixture(packed.Options{}, false)) })
	t.Run("TinyPagesAndTwoConnections", func(t *testing.T) { storetest.Run(t, fixture(packed.TinyOptions(), true)) })
}

func TestModelWithBackgroundMerges(t *testing.T) {
	options := packed.TinyOptions()
	options.MergeInline = false
	seeds := uint64(3)
	if os.Getenv("FERRYLOG_SOAK") != "" {
		seeds = 300
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("Seed", 100+seed), func(t *testing.T) { storetest.RunModel(t, 100+seed, fixture(options, true)) })
	}
}
