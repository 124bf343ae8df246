//go:build js && wasm

package idbstore

import (
	"hash/crc32"
	"math/rand/v2"
	"testing"

	"github.com/ferrylog/ferrylog/chunk"
)

// Package chunk has a checksum of its own for WebAssembly, and these are the tests that run there.
func TestChecksumIsCastagnoli(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	data := make([]byte, 70_000)
	_, _ = random.Read(data)
	table := crc32.MakeTable(crc32.Castagnoli)
	for size := 0; size < len(data)-8; size += 1 + size/150 {
		part := data[size%8:][:size]
		if got, want := chunk.Checksum(part), crc32.Checksum(part, table); got != want {
			t.Fatalf("the checksum of %d bytes is %x, not %x", size, got, want)
		}
	}
}
