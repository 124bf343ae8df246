package packed_test

import (
	"runtime"
	"testing"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
	"github.com/ferrylog/ferrylog/memstore"
)

func TestDeletedPagesLeaveTheCache(t *testing.T) {
	engine := &meter{Engine: memstore.NewEngine()}
	store, _ := open(t, engine, packed.Options{MergeInline: true})
	for version := range uint64(200) {
		_, err := store.Append(ctx, "a", []core.NewEvent{{Payload: make([]byte, 100)}}, nil)
		check(t, err)
		check(t, store.TruncateStream(ctx, "a", version+1))
	}
	runtime.GC()
	kept := 0
	for _, value := range engine.written {
		if value.Value() != nil {
			kept++
		}
	}
	if kept > len(engine.written)/10 {
		t.Errorf("%d of %d values are still in memory", kept, len(engine.written))
	}
}
