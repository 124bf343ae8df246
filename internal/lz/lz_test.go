package lz

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

// expandPlainly follows the package's description a byte at a time.
func expandPlainly(steps []byte) (page []byte) {
	for len(steps) > 0 {
		fresh, count, distance := int(steps[0]), int(steps[1]), int(steps[2])|int(steps[3])<<8
		page, steps = append(page, steps[4:4+fresh]...), steps[4+fresh:]
		for range count {
			page = append(page, page[len(page)-distance])
		}
	}
	return page
}

// roundTrip compresses a page that grows by pieces of the given size. Each is clipped, so that the
// race detector would see a read past its end.
func roundTrip(t *testing.T, c *Compressor, page []byte, piece int) []byte {
	t.Helper()
	bound := c.MostBytes(len(page))
	for size := piece; size < len(page); size += piece {
		c.Advance(slices.Clip(page[:size]))
		bound = min(bound, c.MostBytes(len(page)))
	}
	steps := c.Finish(page)
	if len(steps) > bound {
		t.Fatalf("%d bytes were promised, and there are %d", bound, len(steps))
	}
	if !bytes.Equal(Expand(nil, steps, len(page)), page) || !bytes.Equal(expandPlainly(steps), page) {
		t.Fatalf("a page of %d bytes, in pieces of %d, does not come back", len(page), piece)
	}
	return steps
}

// patchwork has noise, runs of one byte, and repeats from near and from past the reach of a step.
func patchwork(random *rand.Rand, size int) (page []byte) {
	for len(page) < size {
		kind, distance := random.IntN(4), 1+random.IntN(1<<random.IntN(18))
		for range random.IntN(1 << random.IntN(11)) {
			switch {
			case kind == 0 || distance > len(page):
				page = append(page, byte(random.Uint32()))
			case kind == 1:
				page = append(page, page[len(page)-1])
			default:
				page = append(page, page[len(page)-distance])
			}
		}
	}
	return page[:size]
}

func TestPagesComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var c Compressor
	for n := range 600 {
		size := n
		if n%4 == 0 {
			size = random.IntN(1 << (8 + n%11))
		}
		roundTrip(t, &c, patchwork(random, size), 1+random.IntN(size+1))
	}
}

func TestRepeatsShrink(t *testing.T) {
	for _, unit := range []string{"\x00", "ab", `{"sku":"a","quantity":1}`} {
		page := bytes.Repeat([]byte(unit), 200_000/len(unit))
		if steps := roundTrip(t, new(Compressor), page, 1000); len(steps) > len(page)/20 {
			t.Errorf("%d bytes of %q take %d", len(page), unit, len(steps))
		}
	}
}

func FuzzCompressor(f *testing.F) {
	f.Add(patchwork(rand.New(rand.NewPCG(1, 2)), 3000), uint16(100))
	f.Fuzz(func(t *testing.T, page []byte, piece uint16) { roundTrip(t, new(Compressor), page, 1+int(piece)) })
}

func FuzzExpand(f *testing.F) {
	f.Add(new(Compressor).Finish(patchwork(rand.New(rand.NewPCG(1, 2)), 3000)), uint16(3000))
	f.Add([]byte{1, 9, 2, 0, 'a'}, uint16(10))
	f.Add([]byte{9, 0, 0, 0, 'a'}, uint16(9))
	f.Add([]byte{1, 255, 1, 0, 'a'}, uint16(2))
	f.Fuzz(func(t *testing.T, steps []byte, size uint16) {
		const margin = 300
		memory := bytes.Repeat([]byte{0xee}, margin+int(size)+Slack+margin)
		page := Expand(memory[margin:margin:len(memory)-margin], steps, int(size))
		if page != nil && len(page) != int(size) {
			t.Fatalf("got %d bytes", len(page))
		}
		if around := slices.Concat(memory[:margin], memory[len(memory)-margin:]); bytes.Count(around, []byte{0xee}) != len(around) {
			t.Fatal("memory outside the room was written")
		}
	})
}
