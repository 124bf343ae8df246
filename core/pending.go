package core

import (
	"encoding/binary"
	"slices"

	"github.com/ferrylog/ferrylog/chunk"
)

// pendingSum sums up a stream's pending events, so that its head costs one lookup however many
// there are, and stays right when confirmed events arrive beneath them.
type pendingSum struct {
	// Head is that of a stream with the pending events alone.
	Head Head
	// First is a sequence number below which the stream has no pending run.
	First uint64
}

func (v *View) pendingSum(stream string) (pendingSum, error) {
	value, err := v.Record(pendingKeys + stream)
	if value == nil {
		return pendingSum{}, err
	}
	return decodePendingSum(Record{pendingKeys + stream, value})
}

func decodePendingSum(record Record) (pendingSum, error) {
	if len(record.Value) != 24 {
		return pendingSum{}, Errorf(ErrCorrupt, "record %q is not a sum of pending events", record.Key)
	}
	number := func(i int) uint64 { return binary.BigEndian.Uint64(record.Value[8*i:]) }
	return pendingSum{Head{number(0), number(1)}, number(2)}, nil
}

func (tx *Tx) putPendingSum(stream string, sum pendingSum) {
	var value []byte
	if sum.Head.Version > 0 {
		value = []byte(KeyNumber(sum.Head.Version) + KeyNumber(sum.Head.Hash) + KeyNumber(sum.First))
	}
	tx.Put(pendingKeys+stream, value)
	tx.touched = append(tx.touched, stream)
}

// pendingRun is the record of one run of a queued batch: its bodies, each after its length.
// The versions in them are those of the moment that it was queued.
type pendingRun struct {
	key   string
	value []byte
}

// runOrderBytes is the end of a run's key: a sequence number and the run's index.
const runOrderBytes = 16

func pendingRunKey(stream string, sequence uint64, run int) string {
	return pendingRunKeys + stream + "\x00" + KeyNumber(sequence) + KeyNumber(uint64(run))
}

func pendingRunsFrom(stream string, sequence uint64) Range {
	return Range{pendingRunKey(stream, sequence, 0), pendingRunKeys + onlyStream(stream).To}
}

func (r pendingRun) stream() string { return r.key[len(pendingRunKeys) : len(r.key)-runOrderBytes-1] }
func (r pendingRun) order() string  { return r.key[len(r.key)-runOrderBytes:] }

func (r pendingRun) bodies() ([][]byte, error) {
	var bodies [][]byte
	for rest := r.value; len(rest) > 0 || bodies == nil; {
		size, width := binary.Uvarint(rest)
		if width <= 0 || size > uint64(len(rest)-width) {
			return nil, Errorf(ErrCorrupt, "pending events of stream %q are damaged", r.stream()).in(r.stream())
		}
		bodies, rest = append(bodies, rest[width:width+int(size)]), rest[width+int(size):]
	}
	return bodies, nil
}

func (r pendingRun) eachBody(visit func(*chunk.Body)) error {
	bodies, err := r.bodies()
	var body chunk.Body
	for i := 0; i < len(bodies) && err == nil; i++ {
		if err = (&Row{Stream: r.stream(), Body: bodies[i]}).parse(&body); err == nil {
			visit(&body)
		}
	}
	return err
}

func (r pendingRun) appendEvents(events []NewEvent) ([]NewEvent, error) {
	// The events go to callers, who may change them.
	r.value = slices.Clone(r.value)
	err := r.eachBody(func(body *chunk.Body) { events = append(events, NewEventOf(body)) })
	return events, err
}

func (tx *Tx) putPendingRun(stream string, sum pendingSum, sequence uint64, run int, events []plannedEvent) pendingSum {
	if sum.Head.Version == 0 {
		sum.First = sequence
	}
	var value []byte
	for _, event := range events {
		value = append(binary.AppendUvarint(value, uint64(len(event.body))), event.body...)
		sum.Head = sum.Head.next(event.hash)
	}
	tx.Put(pendingRunKey(stream, sequence, run), value)
	tx.putPendingSum(stream, sum)
	return sum
}

// removePendingRuns deletes runs by key. It reads the stream's runs only up to the last of those,
// and gets the sum of the rest by arithmetic.
func (tx *Tx) removePendingRuns(stream string, leaving map[string]bool) error {
	sum, err := tx.pendingSum(stream)
	if err != nil {
		return err
	}
	var read, kept Head
	for record, err := range tx.EachRecord(pendingRunsFrom(stream, sum.First), false) {
		run, leaves := pendingRun{record.Key, record.Value}, leaving[record.Key]
		if err == nil {
			err = run.eachBody(func(body *chunk.Body) {
				if read = read.next(eventHash(body)); !leaves {
					kept = kept.next(eventHash(body))
				}
			})
		}
		if err != nil {
			return err
		}
		if leaves {
			tx.Put(run.key, nil)
			delete(leaving, run.key)
		}
		if kept.Version == 0 {
			// A batch's runs leave together, so none with this sequence number stays.
			sum.First = binary.BigEndian.Uint64(bytesOf(run.order())) + 1
		}
		if len(leaving) == 0 {
			unread := sum.Head.Version - read.Version
			sum.Head = kept.then(Head{unread, sum.Head.Hash - read.Hash*hashPower(unread)})
			tx.putPendingSum(stream, sum)
			return nil
		}
	}
	return Errorf(ErrCorrupt, "pending events of stream %q are missing", stream).in(stream)
}
