package chunk

import (
	"encoding/binary"
	"hash/crc32"
	"unsafe"
)

// In WebAssembly, hash/crc32 loads and bounds-checks each byte, and takes a tenth of a read or an
// import. This is the same slicing method with word loads, at over twice the speed.

// sliceTables has, at [k][b], the checksum's change for the byte b followed by k zero bytes.
var sliceTables [16][256]uint32

func init() {
	for b := range uint32(256) {
		sum := b
		for range 8 {
			sum = sum>>1 ^ sum&1*crc32.Castagnoli
		}
		sliceTables[0][b] = sum
	}
	for k := 1; k < len(sliceTables); k++ {
		for b, sum := range &sliceTables[k-1] {
			sliceTables[k][b] = sum>>8 ^ sliceTables[0][byte(sum)]
		}
	}
}

// x^209 + x^144 + x^54 + x^39 + x^14 + 1 is a multiple of the checksum's polynomial, and so is its
// 64th power, which has the same terms in words. So a word can be cleared by adding it to five later
// ones, and only the last 209 words of a page need the tables.
const (
	foldWords = 209
	// foldStep is how many words are folded between two moves of the window.
	foldStep = 2048
)

// folded needs no lock: WebAssembly has one thread, and nothing that uses this can be interrupted.
var folded [foldWords + foldStep]uint64

func updateChecksum(sum uint32, data []byte) uint32 {
	words := len(data) / 8
	if words < 3*foldWords {
		return updateByTables(sum, data)
	}
	clear(folded[:foldWords])
	// The sum so far counts as part of the first word.
	carry := uint64(^sum)
	for left := words - foldWords; left > 0; left -= foldStep {
		count := min(left, foldStep)
		source := unsafe.Pointer(unsafe.SliceData(data))
		for i := range count {
			window := (*[foldWords + 1]uint64)(unsafe.Add(unsafe.Pointer(&folded), 8*i))
			window[209] = *(*uint64)(unsafe.Add(source, 8*i)) ^ carry ^ window[144] ^ window[54] ^ window[39] ^ window[14] ^ window[0]
			carry = 0
		}
		copy(folded[:foldWords], folded[count:])
		data = data[8*count:]
	}
	// The last words take what is due to them, and pass nothing on.
	var last [foldWords]uint64
	clear(folded[foldWords : 2*foldWords])
	for i := range last {
		window := folded[i:]
		last[i] = binary.LittleEndian.Uint64(data[8*i:]) ^ window[144] ^ window[54] ^ window[39] ^ window[14] ^ window[0]
	}
	sum = updateByTables(^uint32(0), unsafe.Slice((*byte)(unsafe.Pointer(&last)), 8*foldWords))
	return updateByTables(sum, data[8*foldWords:])
}

func updateByTables(sum uint32, data []byte) uint32 {
	t, start, at := &sliceTables, unsafe.Pointer(unsafe.SliceData(data)), 0
	crc := uint64(^sum)
	for ; at+16 <= len(data); at += 16 {
		a, b := *(*uint64)(unsafe.Add(start, at))^crc, *(*uint64)(unsafe.Add(start, at+8))
		crc = uint64(t[15][a&255] ^ t[14][a>>8&255] ^ t[13][a>>16&255] ^ t[12][a>>24&255] ^
			t[11][a>>32&255] ^ t[10][a>>40&255] ^ t[9][a>>48&255] ^ t[8][a>>56] ^
			t[7][b&255] ^ t[6][b>>8&255] ^ t[5][b>>16&255] ^ t[4][b>>24&255] ^
			t[3][b>>32&255] ^ t[2][b>>40&255] ^ t[1][b>>48&255] ^ t[0][b>>56])
	}
	for ; at+4 <= len(data); at += 4 {
		a := uint64(*(*uint32)(unsafe.Add(start, at))) ^ crc
		crc = uint64(t[3][a&255] ^ t[2][a>>8&255] ^ t[1][a>>16&255] ^ t[0][a>>24&255])
	}
	for ; at < len(data); at++ {
		crc = crc>>8 ^ uint64(t[0][(crc^uint64(data[at]))&255])
	}
	return ^uint32(crc)
}
