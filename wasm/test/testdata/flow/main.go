// Command flow prints numbers that depend on each way in which Go leaves and re-enters a function.
package main

import (
	"compress/flate"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"regexp"
	"runtime"
	"strings"
)

// tangled has loops that are entered in their middle, and is put aside inside them.
func tangled(random *rand.Rand) (path uint64) {
	if random.IntN(2) == 0 {
		goto inner
	}
outer:
	path = path*3 + 1
	if random.IntN(3) == 0 {
		goto yield
	}
inner:
	path = path*5 + 2
	if random.IntN(4) == 0 {
		goto outer
	}
yield:
	runtime.Gosched()
	if path ^= 7; random.IntN(8) > 0 {
		goto inner
	}
	return path
}

// recovered is entered again at its deferred calls, once its stack has grown.
func recovered(depth int) (sum int) {
	var room [40]int
	for i := range 3 {
		defer func() {
			if recover() != nil {
				sum += 1000
			}
			sum += i
		}()
	}
	for i := range room {
		if room[i] = depth; i == 20 && depth > 0 {
			sum += recovered(depth - 1)
		}
	}
	return sum + room[depth%50]
}

func main() {
	random := rand.New(rand.NewPCG(1, 2))
	words := make(chan string)
	go func() {
		defer close(words)
		for range 2000 {
			words <- fmt.Sprintf("%x ", tangled(random))
		}
	}()
	var text strings.Builder
	for word := range words {
		text.WriteString(word)
	}
	runtime.GC()
	sum := crc32.NewIEEE()
	packer, _ := flate.NewWriter(sum, flate.BestCompression)
	fmt.Fprint(packer, regexp.MustCompile(`(a|1\d)+[b-e]`).ReplaceAllString(text.String(), "<$1>"))
	fmt.Println(packer.Close(), text.Len(), sum.Sum32(), recovered(500))
}
