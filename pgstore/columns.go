package pgstore

import (
	"bytes"
	"encoding/binary"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/ferrylog/ferrylog/chunk"
)

// columns is a row in the protocol's binary form, where NULL is nil. A column of the wrong type
// reads as zero, and the row's checksum then fails.
type columns [][]byte

func (c columns) number(i int) uint64 {
	switch len(c[i]) {
	case 8:
		return binary.BigEndian.Uint64(c[i])
	case 4:
		return uint64(binary.BigEndian.Uint32(c[i]))
	case 1:
		return uint64(c[i][0])
	}
	return 0
}

// checksum covers all of a row, so that damage and edits by hand are noticed.
func checksum(key string, value []byte, numbers ...uint64) uint64 {
	var scratch [64]byte
	summary := binary.BigEndian.AppendUint64(scratch[:0], xxhash.Sum64String(key))
	summary = binary.BigEndian.AppendUint64(summary, xxhash.Sum64(value))
	for _, n := range numbers {
		summary = binary.BigEndian.AppendUint64(summary, n)
	}
	return xxhash.Sum64(summary)
}

// A text column cannot hold NUL, and a type or a label from a chunk may. U+0001 escapes it.
var (
	escapes   = strings.NewReplacer("\x00", "\x010", "\x01", "\x011")
	unescapes = strings.NewReplacer("\x010", "\x00", "\x011", "\x01")
)

func escaped(text []byte) string { return escapes.Replace(string(text)) }

func unescaped(text []byte) []byte {
	if bytes.IndexByte(text, 1) < 0 {
		return text
	}
	return []byte(unescapes.Replace(string(text)))
}

// pastEveryID sorts after every stream id.
var pastEveryID = strings.Repeat(string(utf8.MaxRune), chunk.MaxStreamID/utf8.UTFMax+1)

// textBound turns a bound of any bytes into text that has the same stream ids below it.
func textBound(bound string) string {
	for at := 0; at < len(bound); {
		r, size := utf8.DecodeRuneInString(bound[at:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return bound[:at] + textAbove(bound[at:])
		}
		at += size
	}
	return bound
}

// textAbove returns the least text that sorts after bytes whose first is not text.
func textAbove(notText string) string {
	const surrogates, firstSurrogate = 0x800, 0xd800
	nth := func(n int) string {
		if n >= firstSurrogate {
			n += surrogates
		}
		return string(rune(n))
	}
	count := int(utf8.MaxRune) + 1 - surrogates
	if n := sort.Search(count, func(n int) bool { return nth(n) > notText }); n < count {
		return nth(max(n, 1))
	}
	return pastEveryID
}

// upperTextBound is textBound for the end of a core.Range, where "" is no bound.
func upperTextBound(bound string) string {
	if bound == "" {
		return pastEveryID
	}
	return textBound(bound)
}

func direction(backward bool) string {
	if backward {
		return " DESC"
	}
	return ""
}
