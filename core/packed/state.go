package packed

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/fxamacker/cbor/v2"

	"github.com/ferrylog/ferrylog/core"
)

// FormatVersion is that of the stored format which this package writes. It reads older ones too.
const FormatVersion = 2

// rootMagic and the format version start the root in every format, and its checksum ends it.
const rootMagic = "ferrylog"

// root is the value of RootKey. Every commit checks it and replaces it.
type root struct {
	// instance tells this stored data from any other, even from a restored backup of it.
	instance string
	revision uint64
	// manifestRevision is the revision that last wrote the manifest.
	manifestRevision uint64
	// The tail's records have the numbers from tailFirst up to but without tailNext.
	tailFirst, tailNext uint64
}

func (r *root) encode() []byte {
	value := binary.LittleEndian.AppendUint32(append(make([]byte, 0, 64), rootMagic...), FormatVersion)
	return sealed(appendNumbers(appendBytes(value, r.instance), r.revision, r.manifestRevision, r.tailFirst, r.tailNext))
}

func decodeRoot(value []byte) (root, error) {
	data, ok := unsealed(value)
	if data, _ = bytes.CutPrefix(data, []byte(rootMagic)); !ok || len(data) < 4 {
		return root{}, damaged(RootKey, "fails its checksum")
	}
	if version := binary.LittleEndian.Uint32(data); version > FormatVersion {
		return root{}, core.Errorf(core.ErrUpgrade,
			"the store has format version %d, and this build of Ferrylog reads up to %d: upgrade it", version, FormatVersion)
	}
	f := fields{rest: data[4:]}
	r := root{string(f.bytes()), f.number(), f.number(), f.number(), f.number()}
	if f.bad || r.tailNext-r.tailFirst > 1<<20 {
		return root{}, damaged(RootKey, "is not a root")
	}
	return r, nil
}

var manifestKey = Key{Global, 1}

// manifest describes all that is packed.
type manifest struct {
	_        struct{} `cbor:",toarray"`
	Revision uint64
	StoreID  string
	// NextNumber is the next page's number, or run's stamp.
	NextNumber   uint64
	Main, Shadow packedLog
	Records      table
}

type packedLog struct {
	_ struct{} `cbor:",toarray"`
	// The Last of Counters is that of the tables. The tail may go further.
	Counters             core.Counters
	All, Events, Streams table
	// Erasing has the events that are erased and not yet removed from the tables, by stream id.
	Erasing []erasing
}

type erasing struct {
	_       struct{} `cbor:",toarray"`
	Stream  string
	Through uint64
}

// Keys are any bytes, so they are stored as byte strings.
var (
	manifestEncoding, _ = cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	manifestDecoding, _ = cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed, FieldNameByteString: cbor.FieldNameByteStringAllowed,
		MaxArrayElements: 1 << 30,
	}.DecMode()
)

func (m *manifest) encode() []byte {
	encoded, err := manifestEncoding.Marshal(m)
	if err != nil {
		panic(err) // all of its types have an encoding
	}
	return sealed(encoded)
}

func decodeManifest(value []byte, revision uint64) (*manifest, error) {
	var m manifest
	data, ok := unsealed(value)
	if !ok || manifestDecoding.Unmarshal(data, &m) != nil || m.Revision != revision {
		return nil, damaged(manifestKey, "is missing or fails its checksum")
	}
	return &m, nil
}

// state is one moment of the store. It never changes.
type state struct {
	root
	rootValue []byte
	manifest  *manifest
	tail      tail
	// last is the main log's last position.
	last uint64
}

// load brings a state, or nil, up to what the engine holds now. It reads only what has changed.
func load(ctx context.Context, engine Engine, known *state) (*state, error) {
	var keys []Key
	var planned []byte
	for {
		values, err := engine.Get(ctx, append(keys, RootKey), nil)
		if err != nil {
			return nil, err
		}
		value := values[len(keys)]
		if known != nil && bytes.Equal(value, known.rootValue) || known == nil && value == nil {
			return known, nil
		}
		var r root
		if value != nil {
			if r, err = decodeRoot(value); err != nil {
				return nil, err
			}
		}
		if known != nil && (r.instance != known.instance || r.revision <= known.revision) {
			return nil, core.Errorf(core.ErrStoreReplaced, "the stored data was cleared or replaced while the store was open; open it again")
		}
		if planned != nil {
			// What was fetched is good for the root that it was planned from, unless it was replaced.
			if p, _ := decodeRoot(planned); p.manifestRevision == r.manifestRevision && p.instance == r.instance {
				return known.advanced(p, planned, keys, values)
			}
		}
		keys, planned = known.keysToReach(r), value
	}
}

func (s *state) keysToReach(r root) (keys []Key) {
	first := r.tailFirst
	if s == nil || s.manifestRevision != r.manifestRevision {
		keys = append(keys, manifestKey)
	}
	if s != nil && s.tailFirst == r.tailFirst {
		first = s.tailNext
	}
	for number := first; number < r.tailNext; number++ {
		keys = append(keys, tailKey(number))
	}
	return keys
}

func (s *state) advanced(r root, rootValue []byte, keys []Key, values [][]byte) (next *state, err error) {
	next = &state{root: r, rootValue: rootValue, tail: newTail()}
	if s != nil {
		next.manifest = s.manifest
		if s.tailFirst == r.tailFirst {
			next.tail, next.last = s.tail, s.last
		}
	}
	for i := 0; i < len(keys) && err == nil; i++ {
		if keys[i] == manifestKey {
			next.manifest, err = decodeManifest(values[i], r.manifestRevision)
		} else {
			next.tail, next.last, err = next.tail.with(keys[i].Number-firstTailNumber, values[i])
		}
	}
	if err != nil {
		return nil, err
	}
	next.last = max(next.last, next.manifest.Main.Counters.Last)
	return next, nil
}
