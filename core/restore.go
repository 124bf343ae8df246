package core

import (
	"context"
	"io"
	"strings"

	"github.com/ferrylog/ferrylog/chunk"
)

// RestoreOptions are the optional parts of a restore.
type RestoreOptions struct {
	// NewID gives the store an id of its own, so that the replicas of the original refuse it.
	// Use it for a copy that will live beside the original.
	NewID bool
	// OnProgress, if set, is called after each commit.
	OnProgress func(Progress)
}

// While a restore runs, the store's id starts with this, which no real id does. Every view and
// every commit reads the id anyway, so they all notice at no cost, in every process.
const restoringID = "restoring:"

func checkRestored(state State) error {
	if strings.HasPrefix(state.StoreID, restoringID) {
		return Errorf(ErrUnavailable, "a restore into this store is running or did not finish: run the restore again, or remove the store")
	}
	return nil
}

// Restore fills an empty store from what Backup wrote, in bounded memory, and returns the id and
// the last position that the store then has. It refuses an export, a damaged backup and a store
// that is not empty. Once it has begun, and until it or a later Restore succeeds, every other use
// of the store is ErrUnavailable.
func (s *Store) Restore(ctx context.Context, in io.Reader, options *RestoreOptions) (BackupInfo, error) {
	r := restore{store: s, options: orZero(options), claim: restoringID + NewID(s.random)}
	if err := r.run(ctx, in); err != nil {
		return BackupInfo{}, AsError(err)
	}
	return r.header.info(), nil
}

type restore struct {
	store   *Store
	options RestoreOptions
	// claim is the store's id for as long as this restore is the one that fills it.
	claim  string
	header backupHeader
}

func (r *restore) run(ctx context.Context, in io.Reader) error {
	reader, err := chunk.NewReader(in)
	if err != nil {
		return err
	}
	if r.header, err = requireBackupHeader(reader.Header); err != nil {
		return err
	}
	if r.options.NewID {
		r.header.StoreID = NewID(r.store.random)
	}
	if err := r.commit(ctx, r.begin); err != nil {
		return err
	}
	steps := restoreReader{chunk: reader}
	for !steps.ended {
		step, err := steps.next()
		if err == nil {
			err = r.commitClaimed(ctx, step.commit)
		}
		if err != nil {
			return err
		}
		if r.options.OnProgress != nil {
			r.options.OnProgress(Progress{steps.events, reader.Offset(), float64(steps.last) / float64(max(r.header.Last, 1))})
		}
	}
	return r.commitClaimed(ctx, r.finish)
}

// commit goes to the backend without a Tx, which would hand out positions and tags of its own.
func (r *restore) commit(ctx context.Context, decide func(Snapshot) (*Commit, error)) error {
	s := r.store
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.enter(); err != nil {
		return err
	}
	defer s.busy.Done()
	defer s.watchers.wakeAll()
	s.writes.turn <- struct{}{}
	defer func() { <-s.writes.turn }()
	return s.backend.Update(context.WithoutCancel(ctx), decide)
}

func (r *restore) commitClaimed(ctx context.Context, decide func(Snapshot) (*Commit, error)) error {
	return r.commit(ctx, func(snapshot Snapshot) (*Commit, error) {
		if snapshot.State().StoreID != r.claim {
			return nil, Errorf(ErrInterrupted, "another restore has taken this store over")
		}
		return decide(snapshot)
	})
}

func (r *restore) begin(snapshot Snapshot) (*Commit, error) {
	state := snapshot.State()
	if checkRestored(state) != nil {
		return &Commit{Clear: true, StoreID: r.claim}, nil
	}
	records, err := snapshot.ScanRecords(Range{}, false, 1)
	if err != nil {
		return nil, err
	}
	if state.Last > 0 || state.Replica || len(records) > 0 {
		return nil, Errorf(ErrInvalid, "the store is not empty: a restore needs a new one")
	}
	return &Commit{StoreID: r.claim}, nil
}

func (r *restore) finish(snapshot Snapshot) (*Commit, error) {
	h, state := &r.header, snapshot.State()
	tag, err := (&View{snapshot}).Record(tagKey(h.Last))
	if err != nil {
		return nil, err
	}
	if state.Last > h.Last || state.LastErasure != h.LastErasure || h.Last > 0 && tag == nil {
		return nil, Errorf(ErrMalformed, "the backup does not hold what its header says")
	}
	return &Commit{Last: h.Last, LastErasure: h.LastErasure, Resets: h.Resets, StoreID: h.StoreID}, nil
}
