package core

import (
	"context"
	"sync"

	"github.com/ferrylog/ferrylog/chunk"
)

// Backend stores what a Store has decided. It holds no rules of its own, beyond refusing a Commit
// that fails Commit.Check. Package storetest tests one.
//
// Methods may be called concurrently, except that a Store calls Update once at a time and nothing
// after Close. Errors are *Error, or come from the callback unchanged. Bytes and strings that cross
// this interface, in either direction, are never changed afterwards, so both sides may keep them.
// The exception is those in a Scratch.
type Backend interface {
	// View calls read with one moment of the store. It holds every commit that returned before the
	// call, from any process, and nothing that is not yet durable. View may call read again, and
	// then only the last call counts.
	View(ctx context.Context, read func(Snapshot) error) error

	// Update calls decide with the newest moment, and stores the Commit that it returns, if any,
	// in one transaction with no other in between. It returns nil only once that is durable, and
	// ErrOutcomeUnknown where it cannot tell; after any other error nothing has changed.
	// Update may call decide again, and then only the last call counts.
	Update(ctx context.Context, decide func(Snapshot) (*Commit, error)) error

	// Watch registers hint, which does not block, to be called whenever another process may have
	// committed. Hints may be spurious, and a lost one is made up for within seconds.
	Watch(hint func())

	// Purge returns once the bytes of all erased events have left the backend's storage.
	Purge(ctx context.Context) error

	Close() error
}

// Snapshot is one moment of a Backend. It is valid only during the call that it was passed to,
// whose context bounds its methods.
type Snapshot interface {
	Log

	// Records returns the value of each key, or nil where there is none.
	Records(keys []string) ([][]byte, error)
	// ScanRecords returns up to limit records with keys in the range, in byte order.
	// It returns fewer only at the end of the range.
	ScanRecords(keys Range, backward bool, limit int) ([]Record, error)
}

// ShadowSnapshot is the Snapshot of a Backend that can build a second log out of sight and swap it
// in, as a replica must. See Commit.Shadow.
type ShadowSnapshot interface {
	Snapshot
	Shadow() Log
}

// Log is the streams and events of a Snapshot. A slice of rows that it returns is the caller's.
type Log interface {
	State() State

	// Streams returns the state of each stream. One that has none gets only its ID.
	Streams(ids []string) ([]StreamState, error)
	// ScanStreams returns up to limit streams with ids in the range, in byte order.
	// It returns fewer only at the end of the range.
	ScanStreams(ids Range, limit int) ([]StreamState, error)

	// StreamRows returns a stream's events with versions in the window, which the caller keeps to
	// those that exist. It returns at least one, starting from the window's near end.
	StreamRows(stream string, versions Window) ([]Row, error)
	// AllRows returns the rows of $all with positions in the window, erasures included, of the
	// streams with ids in the ranges. Those are sorted and disjoint, and nil means all streams.
	// It may stop early, even with no rows, and covered is the furthest position that it has dealt
	// with: always some of the window. The work follows the rows returned, not the rows left out.
	AllRows(streams []Range, positions Window) (rows []Row, covered uint64, err error)
}

// PagedLog is a Log that can put off the work of opening its pages. A long read then holds much of
// $all in its stored form, and opens one page after another in the same memory.
type PagedLog interface {
	// AllPages is AllRows for all streams. If it returns no pages, AllRows is asked instead.
	AllPages(positions Window) (pages []StoredPage, covered uint64, err error)
}

// StoredPage appends its rows, whose bytes may be in the scratch, which may be nil. It waits for
// nothing, and may be called after its Snapshot has ended.
type StoredPage func(rows []Row, scratch *Scratch) ([]Row, error)

// State is the counters of a Log.
type State struct {
	// StoreID is random, and set when the store is created.
	StoreID string
	// Revision changes with every Commit.
	Revision uint64
	Counters
}

// Counters are what a Commit sets, and what State gives back. All start at zero.
type Counters struct {
	// Last is the highest position handed out.
	Last uint64
	// LastErasure is the position of the newest erasure.
	LastErasure uint64
	// Resets counts the times that the log was replaced as a whole.
	Resets uint64
	// Replica says that appends go to the outbox, and only a server changes the log.
	Replica bool
}

// StreamState is a stream's head and its erasure mark.
type StreamState struct {
	ID   string
	Head Head
	// Position is that of the stream's newest row.
	Position uint64
	Mark     chunk.Mark
}

// Row is an entry of $all: an event or, with Version 0, an erasure.
type Row struct {
	Stream   string
	Position uint64
	Version  uint64
	// Body is a canonical chunk.Body. That of an erasure is a few bytes that only core reads.
	Body []byte
	// Private, on a row that was read, says that the backend keeps no reference to Body and hands
	// it to no one else. The reader may then give it away without a copy.
	Private bool

	// listedAt guesses the place of the stream in Commit.Streams, which spares Check a lookup.
	listedAt int32
}

// Record is a side record. In a Commit, an empty Value deletes it.
type Record struct {
	Key   string
	Value []byte
}

// Range is the byte strings from From up to, but without, To. An empty To is no bound.
type Range struct{ From, To string }

// Contains says whether key is in the range.
func (r Range) Contains(key string) bool { return key >= r.From && (r.To == "" || key < r.To) }

// Window is the numbers from Low to High, both included, and how much of them to read at once.
type Window struct {
	Low, High uint64
	Backward  bool
	// Bytes is a soft bound: reading stops after the row whose body takes the total past it.
	Bytes int
	// Spare is rows that an earlier read returned, and whose memory this one may use for its own.
	Spare []Row
	// Scratch, if not nil, may hold the rows' bytes. Rows that it holds are not Private.
	Scratch *Scratch
}

// Commit is everything that one transaction changes.
type Commit struct {
	Counters
	// Rows are in rising order of position, all above the log's Last.
	Rows []Row
	// Streams has the new state of each stream that has a row. Where Mark.Through has risen, the
	// backend removes the events up to it, and Rows holds none of them.
	Streams []StreamState
	// PurgedRecords are removed before Records are applied. Unlike a plain delete, this leaves no
	// copy of any earlier value behind.
	PurgedRecords []Range
	// Records has each key at most once.
	Records []Record
	// StoreID, if not empty, replaces the store's id.
	StoreID string
	// Clear removes every row, stream and record. Only StoreID comes with it, so the counters are
	// zero again. A restore uses it to start over.
	Clear bool

	// Shadow sends Counters, Rows and Streams to the second log of a ShadowSnapshot.
	Shadow ShadowStep
}

// ShadowStep is a set of flags that says what a Commit does with the shadow log.
type ShadowStep uint8

// The flags of a ShadowStep, in the order in which they take effect.
const (
	// ShadowStart empties the shadow log, which then has the main log's counters.
	ShadowStart ShadowStep = 1 << iota
	// ShadowWrite applies the commit to the shadow log. The other flags come only with it.
	ShadowWrite
	// ShadowSwap drops the main log, and puts the shadow log in its place.
	ShadowSwap
)

// Check refuses a commit whose positions do not rise, or whose versions do not lead without a gap
// from each stream's head in before to its new one. A Backend calls it before it writes. It
// returns the previous state of each of c.Streams, and for each row the index of its stream.
func (c *Commit) Check(before Log) (previous []StreamState, streamOfRow []int32, err error) {
	ids := make([]string, len(c.Streams))
	for i := range c.Streams {
		ids[i] = c.Streams[i].ID
	}
	// Only a row whose guess is wrong needs this.
	index := sync.OnceValue(func() map[string]int32 {
		places := make(map[string]int32, len(ids))
		for i, id := range ids {
			places[id] = int32(i)
		}
		return places
	})
	if previous, err = before.Streams(ids); err != nil {
		return nil, nil, err
	}
	versions := make([]uint64, len(ids))
	for i := range versions {
		versions[i] = max(previous[i].Head.Version, c.Streams[i].Mark.Through)
	}
	streamOfRow = make([]int32, len(c.Rows))
	last := before.State().Last
	for r := range c.Rows {
		row := &c.Rows[r]
		i, listed := row.listedAt, true
		if int(i) >= len(ids) || ids[i] != row.Stream {
			i, listed = index()[row.Stream]
		}
		if !listed || row.Position <= last || row.Version != 0 && row.Version != versions[i]+1 {
			return nil, nil, Errorf(ErrInvalid, "version %d of stream %q, at position %d, is out of sequence",
				row.Version, row.Stream, row.Position).in(row.Stream)
		}
		streamOfRow[r], last, versions[i] = i, row.Position, max(versions[i], row.Version)
	}
	for i, version := range versions {
		if version != c.Streams[i].Head.Version {
			return nil, nil, Errorf(ErrInvalid, "the head of stream %q does not match its rows", ids[i]).in(ids[i])
		}
	}
	if last > c.Last && !c.Clear {
		return nil, nil, Errorf(ErrInvalid, "position %d is past the commit's last, %d", last, c.Last)
	}
	return previous, streamOfRow, nil
}
