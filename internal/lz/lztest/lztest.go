// Package lztest lets tests search stored values, whether or not those are compressed.
package lztest

import (
	"slices"

	"github.com/ferrylog/ferrylog/internal/lz"
)

// Searchable returns the value followed by its page, if it can be read as a compressed one.
func Searchable(value []byte) []byte {
	size := 0
	for at := 0; at+1 < len(value); at += 4 + int(value[at]) {
		size += int(value[at]) + int(value[at+1])
	}
	return slices.Concat(value, lz.Expand(nil, value, size))
}
