package core

import (
	"context"
	"errors"
	"io"
	"slices"
)

// MaxWholeChunk bounds a whole-chunk import, in bytes. Into a replica the bound is MaxAppend.
const MaxWholeChunk = 256 << 20

// Atomicity is an import's policy for what goes wrong.
type Atomicity string

// The policies.
const (
	// WholeChunk lands everything in one transaction, or nothing. It is the default.
	WholeChunk Atomicity = "wholeChunk"
	// PerStream takes input of any size in many transactions. It halts a stream at its first bad
	// block, and lands the others: see ImportReport.Complete.
	PerStream Atomicity = "perStream"
)

// ImportOptions are the optional parts of an import.
type ImportOptions struct {
	Atomicity Atomicity
	// Route maps a stream id of the chunk, which need not be UTF-8, to one in this store. It is
	// called once for each id, outside any transaction, and its error ends the import.
	Route func(origin []byte) (string, error)
	// RouteMany is Route for callers to whom each call is costly. Set one at most.
	RouteMany func(origins [][]byte) ([]string, error)
	// SkipPresent passes over events that the store has already, if they are equal, so that an
	// import can be run again after an interruption.
	SkipPresent bool
	// ApplyErasures lets the chunk's erasure marks erase events that the store holds.
	ApplyErasures bool
	// RefuseErasures fails with ErrForbidden at a mark that would take effect, as one does that sets
	// where a new stream starts or that deletes it. It is for grants.
	RefuseErasures bool
	// Author, if set, replaces each event's author, and its time received with now.
	Author string
	// OnProgress, if set, is called now and then, outside any transaction.
	OnProgress func(Progress)
}

// ImportOutcome says how far a stream of a chunk got.
type ImportOutcome string

// The outcomes.
const (
	ImportComplete ImportOutcome = "complete"
	// ImportCorrupt: a block failed its checksum.
	ImportCorrupt ImportOutcome = "corrupt"
	// ImportMismatch: a block's version was not the stream's next, or differs from the stored event.
	ImportMismatch ImportOutcome = "mismatch"
)

// ImportReport says what an import landed.
type ImportReport struct {
	// Sealed says that the chunk announced a seal, so that any damage to it was noticed.
	Sealed   bool   `json:"sealed"`
	Imported uint64 `json:"imported"`
	Skipped  uint64 `json:"skipped"`
	// Streams is in the order in which the chunk first names them.
	Streams []StreamReport `json:"streams"`
}

// StreamReport is one stream of an ImportReport.
type StreamReport struct {
	Stream  string        `json:"stream"`
	Outcome ImportOutcome `json:"outcome"`
	// Version is the one that the stream has reached in this store.
	Version uint64 `json:"version"`
	// Got is the version of the block that did not match.
	Got uint64 `json:"got,omitempty"`
}

// Complete says whether no stream was halted.
func (r *ImportReport) Complete() bool {
	return !slices.ContainsFunc(r.Streams, func(s StreamReport) bool { return s.Outcome != ImportComplete })
}

// Import reads a chunk and appends its events, in its order. A stream's first block must be its
// next version. The report says what landed, also when there is an error. Into a replica, the
// events go to the outbox as new appends.
func (s *Store) Import(ctx context.Context, in io.Reader, options *ImportOptions) (ImportReport, error) {
	im, err := newImporter(in, orZero(options))
	if err == nil {
		err = s.runImport(ctx, im)
	}
	if err != nil {
		return im.report(), AsError(err)
	}
	return im.report(), nil
}

func (s *Store) runImport(ctx context.Context, im *importer) error {
	state, err := s.State(ctx)
	if err != nil {
		return err
	}
	im.receivedAt = toMillis(s.now())
	if state.Replica {
		im.wholeLimit = MaxAppend
	}
	for {
		readErr := im.readStep(ctx)
		ended := errors.Is(readErr, errChunkEnded)
		if readErr != nil && !ended && im.whole() {
			return readErr
		}
		if len(im.items) > 0 {
			if err := s.Update(ctx, im.stage); err != nil {
				return err
			}
			im.landed()
		}
		im.reportProgress()
		if ended {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}
