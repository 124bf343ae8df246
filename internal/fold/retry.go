package fold

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/ferrylog/ferrylog/core"
)

// MaxAttempts bounds how often one command is decided.
const MaxAttempts = 64

// AwaitRetry waits before a command is decided again, after its attempt with this number, which
// took so long, lost to another writer. It gives ErrConflict once the attempts are used up.
//
// The wait is random, so that rivals fall out of step. It shrinks as the attempts add up, where a
// back-off would grow: the command that has lost most often should be the first to try again.
func AwaitRetry(ctx context.Context, stream string, attempt int, took time.Duration) error {
	if attempt >= MaxAttempts {
		err := core.Errorf(core.ErrConflict, "other writers changed stream %q during each of %d attempts", stream, attempt)
		err.Stream = stream
		return err
	}
	return Sleep(ctx, rand.N(1+4*min(took, 50*time.Millisecond)/time.Duration(max(attempt, 1))))
}

// Sleep waits, or gives ErrCanceled when ctx ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return core.AsError(ctx.Err())
	}
}
