package replica

import (
	"bytes"
	"slices"

	"github.com/ferrylog/ferrylog/core"
)

const stateKey = "sync/state"

// syncState is where a replica stands with its server. It is stored, and all tabs share it.
type syncState struct {
	// Step counts the changes of this record, so that its bytes never repeat. A response applies only
	// to the bytes that its request was made from.
	Step uint64
	// StoreID and Subject are bound at first contact, before anything is sent.
	StoreID, Subject string
	Wanted           core.Scope
	// Shown is the log that reads see. Rebuild, if set, is the one being built in the shadow.
	Shown   logState
	Rebuild *logState
	// Rebuilds counts the times that a shadow log was started.
	Rebuilds uint64
	// Seen has the ids of queued or parked batches that pages have shown unasked, which happens
	// when another tab or a copy of this replica sent them. Requests ask about them.
	Seen []string

	// stored is the record that the state was read from.
	stored []byte
}

// logState is how far a log has been pulled, and with which scope.
type logState struct {
	Cursor core.Cursor
	Scope  core.Scope
}

func readState(v *core.View) (state syncState, err error) {
	if state.stored, err = v.Record(stateKey); state.stored != nil {
		err = core.Record{Key: stateKey, Value: state.stored}.Decode(&state)
	}
	return state, err
}

// stillStored says whether the record is as it was when the state was read.
func (s *syncState) stillStored(v *core.View) (bool, error) {
	stored, err := v.Record(stateKey)
	return err == nil && bytes.Equal(stored, s.stored), err
}

func (s syncState) clone() syncState {
	if s.Seen = slices.Clip(s.Seen); s.Rebuild != nil {
		s.Rebuild = new(*s.Rebuild)
	}
	return s
}

func (s *syncState) save(tx *core.Tx) {
	s.Step++
	tx.Encode(stateKey, s)
}

// pulling is the log that pages go to.
func (s *syncState) pulling() *logState {
	if s.Rebuild != nil {
		return s.Rebuild
	}
	return &s.Shown
}

func (s *syncState) startRebuild() {
	s.Rebuild = &logState{}
	s.Rebuilds++
}
