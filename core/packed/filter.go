package packed

import "github.com/cespare/xxhash/v2"

// filter is a Bloom filter over a segment's keys. It is stored, so its layout is ours to keep:
// six bits for each key, by double hashing of XXH64. An empty filter lets everything through.
type filter []byte

const (
	filterProbes     = 6
	filterBitsPerKey = 12
	// maxFilterKeys keeps a segment's index under 64 KiB.
	maxFilterKeys = 24 << 10
)

func filterHash(key string) uint64 { return xxhash.Sum64String(key) }

func (f filter) bit(hash uint64, probe uint32) (index uint64, mask byte) {
	bit := uint64(uint32(hash)+probe*uint32(hash>>32)) * uint64(8*len(f)) >> 32
	return bit / 8, 1 << (bit % 8)
}

func newFilter(hashes []uint64) filter {
	f := make(filter, (len(hashes)*filterBitsPerKey+7)/8)
	for _, hash := range hashes {
		for probe := range uint32(filterProbes) {
			index, mask := f.bit(hash, probe)
			f[index] |= mask
		}
	}
	return f
}

func (f filter) mayHave(hash uint64) bool {
	for probe := uint32(0); probe < filterProbes && len(f) > 0; probe++ {
		if index, mask := f.bit(hash, probe); f[index]&mask == 0 {
			return false
		}
	}
	return true
}
