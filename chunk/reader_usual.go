package chunk

import "encoding/binary"

// readUsual consumes a sound block, or a sealed heading with only a stream id, in the shape that
// Writer nearly always gives them. Walking those field by field takes half of a read in
// WebAssembly. It returns no kind for anything else, good or bad, and leaves that to read.
func (r *Reader) readUsual() (kind Kind) {
	const (
		oneByte, twoBytes, fourBytes = 24, 25, 26
		// longestHead is that of a block, and checksumBytes counts a heading's last field.
		longestHead, checksumBytes = 9, 7
	)
	data := r.buffer
	if len(data) < longestHead || r.sealSeen {
		return 0
	}
	isBlock := data[0] == majorArray|2 && data[1] == majorUint|fourBytes && r.inSection
	start := 3
	if isBlock {
		start = 7
	} else if data[0] != majorMap|2 || data[1] != keyStream || !r.Header.Sealed {
		return 0
	}
	size := int(data[start-1] ^ majorBytes)
	switch {
	case size == oneByte:
		size, start = int(data[start]), start+1
	case size == twoBytes && isBlock:
		size, start = int(binary.BigEndian.Uint16(data[start:])), start+2
	case size > oneByte:
		return 0
	}
	end := start + size
	if size == 0 || end+checksumBytes > len(data) {
		return 0
	}
	var sum uint32
	if content := data[start:end:end]; isBlock {
		sum = binary.BigEndian.Uint32(data[2:])
		if sum != Checksum(content) || !r.Body.takeCanonical(content) || r.Body.checkSizes() != nil || r.Body.checkText() != nil {
			return 0
		}
		r.Encoded, kind = content, KindBlock
		r.framing.blocks++
	} else {
		field := data[end : end+checksumBytes]
		sum = binary.BigEndian.Uint32(field[3:])
		if field[0] != majorUint|oneByte || field[1] != keyItemCRC || field[2] != majorUint|fourBytes || sum != Checksum(data[:end]) {
			return 0
		}
		r.Heading, r.inSection, kind, end = Heading{Stream: content}, true, KindHeading, end+checksumBytes
		r.framing.headings++
	}
	r.framing.add(sum)
	r.buffer, r.offset = data[end:], r.offset+int64(end)
	return kind
}
