package chunk

import "io"

// Pieces is an input whose bytes nothing changes, so that a Reader takes them where they are.
// It copies only what lies across two pieces.
type Pieces struct {
	next  func() ([]byte, error)
	piece []byte
	at    int
}

// NewPieces gives the first piece, and then those of next until that fails. Next may be nil.
func NewPieces(first []byte, next func() ([]byte, error)) *Pieces {
	return &Pieces{next: next, piece: first}
}

// advance makes sure that the piece in hand has bytes left.
func (p *Pieces) advance() error {
	for p.at == len(p.piece) {
		if p.next == nil {
			return io.EOF
		}
		piece, err := p.next()
		if err != nil {
			return err
		}
		p.piece, p.at = piece, 0
	}
	return nil
}

func (p *Pieces) Read(into []byte) (int, error) {
	err := p.advance()
	n := copy(into, p.piece[p.at:])
	p.at += n
	return n, err
}

// extend returns the bytes that were read last followed by the rest of the piece, if that has them all.
func (p *Pieces) extend(last []byte) (_ []byte, extended bool, err error) {
	if err := p.advance(); err != nil || p.at < len(last) {
		return last, false, err
	}
	start, end := p.at-len(last), len(p.piece)
	p.at = end
	return p.piece[start:end:end], true, nil
}
