package chunk

import "encoding/binary"

// CBOR major types, as the top bits of an item's first byte.
const (
	majorUint   = 0 << 5
	majorBytes  = 2 << 5
	majorText   = 3 << 5
	majorArray  = 4 << 5
	majorMap    = 5 << 5
	majorTag    = 6 << 5
	majorSimple = 7 << 5
)

func appendHead(dst []byte, major byte, n uint64) []byte {
	switch {
	case n < 24:
		return append(dst, major|byte(n))
	case n < 1<<8:
		return append(dst, major|24, byte(n))
	case n < 1<<16:
		return append(dst, major|25, byte(n>>8), byte(n))
	case n < 1<<32:
		return binary.BigEndian.AppendUint32(append(dst, major|26), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, major|27), n)
}

func appendUintField(dst []byte, key, value uint64) []byte {
	return appendHead(appendHead(dst, majorUint, key), majorUint, value)
}

func appendStringField(dst []byte, key uint64, major byte, value []byte) []byte {
	return append(appendHead(appendHead(dst, majorUint, key), major, uint64(len(value))), value...)
}

func appendTripleField(dst []byte, key uint64, values [3]uint64) []byte {
	dst = appendHead(appendHead(dst, majorUint, key), majorArray, 3)
	for _, value := range values {
		dst = appendHead(dst, majorUint, value)
	}
	return dst
}

// errShort means that the item goes on past the bytes at hand.
var errShort = &Error{Kind: Truncated, Cause: "the chunk ends inside an item"}

// walker steps through the CBOR of one item. After its first error, all steps return zero.
type walker struct {
	data []byte
	at   int
	err  *Error
	// need is a lower bound on the item's size, once err is errShort.
	need int
}

func (w *walker) fail(err *Error) {
	if w.err == nil {
		w.err = err
	}
	w.at = len(w.data)
}

// take returns the next n bytes.
func (w *walker) take(n uint64) []byte {
	if n <= uint64(len(w.data)-w.at) {
		end := w.at + int(n)
		taken := w.data[w.at:end:end]
		w.at = end
		return taken
	}
	if w.err == nil && n <= MaxItem && w.at+int(n) <= MaxItem {
		w.need = w.at + int(n)
		w.fail(errShort)
	}
	w.failTooLarge()
	return nil
}

func (w *walker) failTooLarge() {
	if w.err == nil {
		w.fail(tooLarge("an item is larger than 16 MiB"))
	}
}

// head reads the head of an item of any type.
func (w *walker) head() (major byte, n uint64) {
	if w.at < len(w.data) {
		major = w.data[w.at] & 0xe0
	}
	return major, w.expect(major, "")
}

// expect reads the head of an item of one type. Unless it fails it makes no calls, which are slow in WebAssembly.
func (w *walker) expect(want byte, what string) (n uint64) {
	rest := w.data[w.at:]
	size := 1
	if len(rest) > 0 {
		if n = uint64(rest[0] & 0x1f); n > 27 {
			w.fail(malformed("an item has an indefinite or reserved length"))
			return 0
		}
		if n >= 24 {
			size, n = 1+1<<(n-24), 0
		}
	}
	if size > len(rest) {
		w.take(uint64(size))
		return 0
	}
	if rest[0]&0xe0 != want {
		w.fail(malformed(what + " has the wrong CBOR type"))
		return 0
	}
	for _, b := range rest[1:size] {
		n = n<<8 | uint64(b)
	}
	w.at += size
	return n
}

func (w *walker) uint(what string) uint64  { return w.expect(majorUint, what) }
func (w *walker) bytes(what string) []byte { return w.take(w.expect(majorBytes, what)) }
func (w *walker) text(what string) []byte  { return w.take(w.expect(majorText, what)) }

func (w *walker) triple(what string) [3]uint64 {
	if w.expect(majorArray, what) != 3 && w.err == nil {
		w.fail(malformed(what + " must have three elements"))
	}
	return [3]uint64{w.uint(what), w.uint(what), w.uint(what)}
}

// skip passes over one value. It counts instead of recursing, so nesting costs no stack.
func (w *walker) skip() {
	for remaining := uint64(1); remaining > 0 && w.err == nil; remaining-- {
		switch major, n := w.head(); major {
		case majorBytes, majorText:
			w.take(n)
		case majorArray:
			remaining += min(n, MaxItem)
		case majorMap:
			remaining += 2 * min(n, MaxItem)
		case majorTag:
			remaining++
		}
		if remaining > MaxItem {
			w.failTooLarge()
		}
	}
}

// keySet holds the keys below 256 that a map has had. No key that we read is higher.
type keySet [4]uint64

func (s *keySet) has(key uint64) bool { return s[key/64]&(1<<(key%64)) != 0 }

// key reads the next key of a map, and refuses one that came before.
func (w *walker) key(seen *keySet) uint64 {
	key := w.uint("a key")
	if key < 256 && w.err == nil {
		if seen.has(key) {
			w.fail(malformed("a key is repeated"))
		}
		seen[key/64] |= 1 << (key % 64)
	}
	return key
}
