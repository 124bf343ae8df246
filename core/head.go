package core

import (
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/ferrylog/ferrylog/chunk"
)

// Head is where a stream stands: its version, and a running hash of its whole history.
// The zero Head is that of a stream that does not exist.
type Head struct {
	Version uint64
	Hash    uint64
}

// The running hash is a polynomial in hashBase over the hashes of the events. So an event can be
// taken off again, which gives earlier heads, and a run of pending events can be moved onto another
// history in one step. It notices accidents; it is no defence against someone who may write anyway.
const (
	hashBase        = 0x9e3779b97f4a7c15
	hashBaseInverse = 0xf1de83e19937733d // modulo 2^64
)

func eventHash(body *chunk.Body) uint64 { return xxhash.Sum64(body.Identity()) }

func (h Head) next(event uint64) Head { return Head{h.Version + 1, h.Hash*hashBase + event} }

func (h Head) previous(event uint64) Head {
	return Head{h.Version - 1, (h.Hash - event) * hashBaseInverse}
}

// then returns the head after a run of events that would, on their own, have the head run.
func (h Head) then(run Head) Head {
	return Head{h.Version + run.Version, h.Hash*hashPower(run.Version) + run.Hash}
}

func hashPower(exponent uint64) uint64 {
	result := uint64(1)
	for square := uint64(hashBase); exponent > 0; exponent, square = exponent/2, square*square {
		if exponent%2 == 1 {
			result *= square
		}
	}
	return result
}

// HeadAt returns the head that a stream had at a version between its mark and its head.
func (v *View) HeadAt(stream StreamState, version uint64) (Head, error) {
	head, step := Head{stream.Mark.Through, stream.Mark.Hash}, Head.next
	versions := Window{Low: head.Version + 1, High: version}
	if stream.Head.Version-version < version-head.Version {
		head, step = stream.Head, Head.previous
		versions = Window{Low: version + 1, High: head.Version, Backward: true}
	}
	var body chunk.Body
	for row, err := range v.eachStreamRow(stream.ID, versions) {
		if err == nil {
			err = row.parse(&body)
		}
		if err != nil {
			return Head{}, err
		}
		head = step(head, eventHash(&body))
	}
	return head, nil
}

// String gives the version, a colon and the hash in hexadecimal.
func (h Head) String() string {
	return strconv.FormatUint(h.Version, 10) + ":" + strconv.FormatUint(h.Hash, 16)
}

// MarshalText gives the form of String.
func (h Head) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads the form of String.
func (h *Head) UnmarshalText(text []byte) error {
	version, hash, _ := strings.Cut(string(text), ":")
	var versionErr, hashErr error
	h.Version, versionErr = strconv.ParseUint(version, 10, 53)
	h.Hash, hashErr = strconv.ParseUint(hash, 16, 64)
	if versionErr != nil || hashErr != nil {
		return Errorf(ErrInvalid, "%q is not a head", text)
	}
	return nil
}
