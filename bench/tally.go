package main

import (
	"hash/crc32"
	"iter"

	"github.com/ferrylog/ferrylog/core"
)

// tally counts events and sums a hash of each, in any order. Reading into one touches all data.
type tally struct {
	Events int    `json:"events"`
	Sum    uint32 `json:"sum"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (t *tally) add(stream string, version uint64, kind string, data []byte) {
	t.Events++
	t.Sum += crc32.Update(uint32(version)<<16+uint32(len(stream))<<8+uint32(len(kind)), castagnoli, data)
}

func (t *tally) addEvents(events []core.Event) {
	for i := range events {
		v := &events[i]
		t.add(v.Stream, v.Version, v.Type, v.Payload)
	}
}

func tallyOf(events iter.Seq2[core.Event, error]) (t tally) {
	for v, err := range events {
		check(err)
		t.add(v.Stream, v.Version, v.Type, v.Payload)
	}
	return t
}

func (w workload) tally() (t tally) {
	for v := range w.events {
		t.add(v.stream, v.version, v.kind, v.data)
	}
	return t
}
