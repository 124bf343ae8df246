package packed

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestInKeyOrderSortsAsStringsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"\x00", "a", "\xff", "1234567", "12345678"}
	for range 200 {
		keys := make([]string, random.IntN(60))
		for i := range keys {
			for range random.IntN(5) {
				keys[i] += pieces[random.IntN(len(pieces))]
			}
		}
		var got []string
		for _, next := range inKeyOrder(len(keys), func(i int32) string { return keys[i] }) {
			got = append(got, keys[next.index])
		}
		if slices.Sort(keys); !slices.Equal(got, keys) {
			t.Fatalf("got %q, want %q", got, keys)
		}
	}
}
