package packed

import (
	"context"
	"errors"

	"github.com/ferrylog/ferrylog/core"
)

// Partition is one of the five key spaces of an Engine.
type Partition uint8

// The partitions. Their numbers are part of the stored format.
const (
	Global Partition = iota
	Streams
	Events
	EventsGlobal
	Records
)

// PartitionNames holds each partition's name, which is also its object store in IndexedDB.
var PartitionNames = [...]string{"global", "streams", "events", "events_global", "records"}

func (p Partition) String() string { return PartitionNames[p] }

// Key names one stored value. Number is below 2^53, so JavaScript holds it exactly.
type Key struct {
	Partition Partition
	Number    uint64
}

// RootKey holds the format version, the store's identity and the revision counter.
var RootKey = Key{Global, 0}

// Put stores a value, which is never empty.
type Put struct {
	Key
	Value []byte
}

// Span is the keys of one partition from First to Last, both included. Some may be absent.
type Span struct {
	Partition   Partition
	First, Last uint64
}

// Change is one write transaction. No key is put twice, or both put and deleted.
// Within one partition, Puts are in ascending order.
type Change struct {
	// Root is the value that RootKey must still have, or nil if it must be absent.
	Root    []byte
	Deletes []Span
	Puts    []Put
	// Spills are further puts, which a SpillingEngine has already.
	Spills []Spill
}

// ErrMoved is what Commit returns, having written nothing, when RootKey does not hold Change.Root,
// or when the engine has lost the spills. The change is then planned again, without spills.
var ErrMoved = errors.New("another writer moved the root")

// Engine is the ordered key-value store under a packed backend.
//
// Get may run concurrently with itself and with Commit. Commits come one at a time, and nothing
// follows Close. Errors other than ErrMoved are *core.Error.
type Engine interface {
	// Get returns the value of each key, or nil where there is none. The returned bytes are the
	// caller's own, and may be in the scratch, which may be nil. A SharedEngine reads all keys at
	// one moment. A value that is there but cannot be read is core.ErrCorrupt.
	Get(ctx context.Context, keys []Key, scratch *core.Scratch) ([][]byte, error)

	// Commit applies the whole change or none of it, and returns nil only once it is durable.
	// Where it cannot tell, it returns core.ErrOutcomeUnknown. It may keep the values, and must not
	// change them. Only a SharedEngine has to check Change.Root.
	Commit(change *Change) error

	Close() error
}

// SharedEngine is an Engine that others, such as browser tabs, write to as well.
type SharedEngine interface {
	Engine

	// Watch registers hint, which must not block, to be called whenever someone else may have
	// committed. Hints may be spurious, and a lost one is made up for within seconds.
	Watch(hint func())

	// Lease does not block. If two calls return the same number, and that is not 0, no one else has
	// committed between them.
	Lease() uint64
}

// SpillingEngine is an Engine that takes the puts of a large change in parts, ahead of its Commit.
type SpillingEngine interface {
	Engine

	// Spill sets puts aside, where they have no effect unless the next Commit has the result. They are
	// of one partition, with keys above that change's deletes and earlier spills, and below its puts.
	// Spill does not keep the values, and may run concurrently with itself and with Get.
	Spill(puts []Put) (Spill, error)
	// DropSpills frees what was set aside for a change that will not be committed.
	DropSpills()
}

// Spill is an engine's name for some puts that it has set aside.
type Spill string

// PurgingEngine is an Engine whose files keep deleted values until it is told to drop them.
type PurgingEngine interface {
	Engine

	// Purge returns once no file holds a value that was deleted or replaced before the call.
	// It may run concurrently with Get and Commit.
	Purge(ctx context.Context) error
}
