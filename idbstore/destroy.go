//go:build js && wasm

package idbstore

import (
	"context"
	"errors"
	"time"

	"github.com/hack-pad/go-indexeddb/idb"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/core/packed"
)

const deletionWaits = "the database will be deleted once every other page has let go of it"

// lastNumber is the greatest key that JavaScript can tell from the next.
const lastNumber = 1<<53 - 1

// Destroy deletes the store of that name, if there is one. Wherever it is open, later calls give
// core.ErrClosed. If some page does not let go of the database, Destroy gives core.ErrBlocked
// after ten seconds, and the browser deletes the database once that page does.
func Destroy(ctx context.Context, name string) error {
	conn, err := connect(ctx, name, mustExist)
	switch {
	case err == nil:
		conn.close()
	case errors.Is(err, core.ErrInvalid), errors.Is(err, core.ErrBlocked), errors.Is(err, core.ErrCanceled):
		return err
	}
	// A store that is too damaged or too new to open can still be deleted.
	return deleteDatabase(ctx, name)
}

func deleteDatabase(ctx context.Context, name string) error {
	_, err := ask(ctx, name, deletionWaits, func(factory *idb.Factory) (*connection, error) {
		request, err := factory.DeleteDatabase(name)
		if err != nil {
			return nil, err
		}
		return nil, request.Await(context.Background())
	})
	return err
}

// DestroyIf is Destroy for a store that passes check, whose error it otherwise returns. If anyone
// writes once check has begun, check runs again, so nothing is deleted that it has not seen.
// A store that is written without a pause for ten seconds gives core.ErrBlocked, and is kept.
func DestroyIf(ctx context.Context, name string, check func() error) error {
	for began := time.Now(); time.Since(began) < answerTimeout; {
		if err := destroyIfStill(ctx, name, check); !errors.Is(err, packed.ErrMoved) {
			return err
		}
	}
	return core.Errorf(core.ErrBlocked, "the store %q was not destroyed, because some page has kept writing to it for %v", name, answerTimeout)
}

func destroyIfStill(ctx context.Context, name string, check func() error) error {
	conn, err := connect(ctx, name, mustExist)
	if err != nil {
		return err
	}
	defer conn.close()
	root, err := conn.read(ctx, []packed.Key{packed.RootKey}, nil)
	if err != nil {
		return storageError(name, err)
	}
	if err := check(); err != nil {
		return err
	}
	// The browser lets transactions that are queued finish before a deletion. Emptying the database
	// first makes them fail, where they would else be acknowledged and then deleted.
	emptying := packed.Change{Root: root[0]}
	for partition := range packed.Partition(partitionCount) {
		emptying.Deletes = append(emptying.Deletes, packed.Span{Partition: partition, Last: lastNumber})
	}
	_, err = ask(ctx, name, deletionWaits, func(factory *idb.Factory) (*connection, error) {
		conn.enter()
		defer conn.leave()
		// Asking from within the transaction puts every later open behind the deletion, so that no
		// one starts a new store in the emptied database.
		var deletion *idb.AckRequest
		_, err := conn.write(&emptying, func() (err error) {
			deletion, err = factory.DeleteDatabase(name)
			_ = conn.db.Close() // it would hold the deletion up; the transaction still finishes
			return err
		})
		if err != nil {
			return nil, err
		}
		return nil, deletion.Await(context.Background())
	})
	return err
}
