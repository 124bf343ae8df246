package core

import "slices"

// Scratch is memory that a long read uses for one page after another. Memory that was used a moment
// ago costs far less than new, and leaves the collector nothing to do.
type Scratch struct {
	buffers [][]byte
	used    int
}

// mostScratchBytes keeps a few large events from growing every buffer.
const mostScratchBytes = 256 << 10

// Takes says whether Room gives s's own memory for so many bytes. A nil Scratch takes none.
func (s *Scratch) Takes(size int) bool { return s != nil && size <= mostScratchBytes }

// Room returns an empty slice to append so many bytes to, which is nil unless s takes them.
func (s *Scratch) Room(size int) []byte {
	if !s.Takes(size) {
		return nil
	}
	if s.used++; s.used > len(s.buffers) {
		s.buffers = append(s.buffers, nil)
	}
	buffer := &s.buffers[s.used-1]
	if cap(*buffer) < size {
		*buffer = slices.Grow([]byte(nil), size)
	}
	return *buffer
}

// Emptied gives up all that was put in s, which may be nil.
func (s *Scratch) Emptied() *Scratch {
	if s == nil {
		return new(Scratch)
	}
	s.used = 0
	return s
}
