// Package lz compresses pages, in a form that is quick to expand in WebAssembly.
//
// The form is a run of steps. A step is a count of fresh bytes, a count of repeated ones and in 16
// bits how far back those start, and then the fresh bytes.
//
// LZ4, S2 and MinLZ pack their counts tighter, and in WebAssembly take four to five times as long
// to expand. Here every step has the same shape, and copies go by whole words, up to a stride past
// their end.
package lz

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"
)

const (
	stepBytes = 4
	mostCount = 255
	wordBytes = 8
	stride    = 4 * wordBytes
	// Slack is the room that Expand needs after the end of a page.
	Slack = stride
)

func wordAt(start unsafe.Pointer, at int) uint64 {
	return binary.LittleEndian.Uint64((*[wordBytes]byte)(unsafe.Add(start, at))[:])
}

func stepAt(start unsafe.Pointer, at int) []byte { return (*[stepBytes]byte)(unsafe.Add(start, at))[:] }

// copyWords copies at least size bytes, and up to a stride more. It goes word by word, so it repeats
// what it has just written if from is not far behind to.
func copyWords(to, from unsafe.Pointer, size int) {
	for at := 0; ; at += stride {
		t, f := (*[4]uint64)(unsafe.Add(to, at)), (*[4]uint64)(unsafe.Add(from, at))
		t[0] = f[0]
		t[1] = f[1]
		t[2] = f[2]
		if t[3] = f[3]; at+stride >= size {
			return
		}
	}
}

// Compressor compresses a page while it is being built, so that its builder can tell when it is full.
type Compressor struct {
	steps []byte
	// taken counts the bytes that the steps stand for, and at is the next place to look for a repeat.
	taken, at int
	// seen has, by the hash of a word, the low bits of the place where it last was.
	seen [1 << 12]uint16
}

// MostBytes bounds the steps of the whole page, if that comes to the given size.
func (c *Compressor) MostBytes(size int) int {
	left := size - c.taken
	return len(c.steps) + left + (left/mostCount+1)*stepBytes
}

// Advance makes steps for all but the last few hundred bytes of the page so far, which may only grow.
func (c *Compressor) Advance(page []byte) {
	c.steps = slices.Grow(c.steps, c.MostBytes(len(page))-len(c.steps)+stride)
	from, to := unsafe.Pointer(unsafe.SliceData(page)), unsafe.Pointer(unsafe.SliceData(c.steps))
	taken, at, size, limit := c.taken, max(c.at, 2*wordBytes), len(c.steps), len(page)-stride
	for at < limit {
		word := wordAt(from, at)
		slot := &c.seen[word*0x9e3779b185ebca87>>52]
		distance := int(uint16(at) - *slot)
		*slot = uint16(at)
		fresh, count := at-taken, 0
		switch {
		case fresh > mostCount:
			fresh, distance = mostCount, 0
		case wordAt(from, at-distance) != word || distance < wordBytes || at-distance < wordBytes:
			// Looking at every other place, and at ever fewer without a find, saves a quarter of the time.
			at += 2 + fresh>>5
			continue
		default:
			var differing uint64
			for differing == 0 && at+count < limit && count < mostCount-3*wordBytes {
				count += wordBytes
				differing = wordAt(from, at+count) ^ wordAt(from, at+count-distance)
			}
			earlier := min(bits.LeadingZeros64(wordAt(from, at-wordBytes)^wordAt(from, at-wordBytes-distance))>>3, fresh)
			fresh, count = fresh-earlier, earlier+count+bits.TrailingZeros64(differing)>>3
		}
		binary.LittleEndian.PutUint32(stepAt(to, size), uint32(fresh|count<<8|distance<<16))
		size += stepBytes
		copyWords(unsafe.Add(to, size), unsafe.Add(from, taken), fresh)
		size, taken = size+fresh, taken+fresh+count
		at = max(at, taken)
	}
	c.steps, c.taken, c.at = c.steps[:size], taken, at
}

// Finish returns the steps of a whole page, which last until the next page is begun.
func (c *Compressor) Finish(page []byte) []byte {
	c.Advance(page)
	steps := c.steps
	for fresh := range slices.Chunk(page[c.taken:], mostCount) {
		steps = append(append(steps, byte(len(fresh)), 0, 0, 0), fresh...)
	}
	*c = Compressor{steps: steps[:0]}
	return steps
}

// Expand returns the page of the given size that steps stand for, in room if that has the capacity.
// Damaged steps give nil or a wrong page, and touch no other memory.
func Expand(room, steps []byte, size int) []byte {
	page := slices.Grow(room[:0], size+Slack)[:size]
	at, made := takeSteps(page, 0, steps, len(steps)-longestRead)
	// The last steps are taken from a copy, which may be read past their end.
	var last [2 * longestRead]byte
	left := len(steps) - at
	if left > longestRead {
		return nil
	}
	copy(last[:], steps[at:])
	if at, made = takeSteps(page, made, last[:], left); at != left || made != size {
		return nil
	}
	return page
}

// longestRead is how far from its start the taking of a step can read.
const longestRead = stepBytes + mostCount + stride

// takeSteps goes on with a page of which some bytes are made, by the steps that start before end.
// It stops at one that does not fit. It makes no calls, which would halve its speed in WebAssembly.
func takeSteps(page []byte, made int, steps []byte, end int) (at, nowMade int) {
	from, to := unsafe.Pointer(unsafe.SliceData(steps)), unsafe.Pointer(unsafe.SliceData(page))
	for at < end {
		step := int(binary.LittleEndian.Uint32(stepAt(from, at)))
		fresh, count, distance := step&mostCount, step>>8&mostCount, step>>16&0xffff
		if made+fresh+count > len(page) || distance > made+fresh {
			break
		}
		copyWords(unsafe.Add(to, made), unsafe.Add(from, at+stepBytes), fresh)
		at, made = at+stepBytes+fresh, made+fresh
		copyWords(unsafe.Add(to, made), unsafe.Add(to, made-distance), count)
		made += count
	}
	return at, made
}
