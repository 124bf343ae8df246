package packed

import (
	"cmp"
	"slices"
)

// ranked is an index into a list of keys, and eight bytes of its key as a number.
type ranked struct {
	word  uint64
	index int32
	// length is how many of those bytes the key has, or 9 if it goes on.
	length int32
}

// inKeyOrder returns the indexes of the items, in the byte order of their keys. It compares
// numbers, which in WebAssembly is several times as fast as comparing strings.
func inKeyOrder(count int, key func(i int32) string) []ranked {
	order := make([]ranked, count)
	for i := range order {
		order[i].index = int32(i)
	}
	sortFrom(0, order, key)
	return order
}

// sortedByKey returns a sorted copy of the items.
func sortedByKey[T any](items []T, key func(i int32) string) []T {
	sorted := make([]T, len(items))
	for i, next := range inKeyOrder(len(items), key) {
		sorted[i] = items[next.index]
	}
	return sorted
}

// sortFrom sorts keys that agree before the offset.
func sortFrom(offset int, order []ranked, key func(int32) string) {
	for i := range order {
		rest := key(order[i].index)[offset:]
		var word uint64
		for at := range min(len(rest), 8) {
			word |= uint64(rest[at]) << (56 - 8*at)
		}
		order[i].word, order[i].length = word, int32(min(len(rest), 9))
	}
	slices.SortFunc(order, func(a, b ranked) int {
		if a.word != b.word {
			return cmp.Compare(a.word, b.word)
		}
		return int(a.length - b.length)
	})
	for len(order) > 1 {
		alike := 1
		for alike < len(order) && order[0].length > 8 && order[alike].word == order[0].word {
			alike++
		}
		if alike > 1 {
			sortFrom(offset+8, order[:alike], key)
		}
		order = order[alike:]
	}
}
