package pgstore

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ferrylog/ferrylog/core"
)

const duplicateTable = "42P07"

// codes has the SQL states that mean more than "try again later".
var codes = map[string]core.Code{
	"23505": core.ErrCorrupt,       // unique_violation: the log has a row that the counters do not know
	"3F000": core.ErrStoreReplaced, // invalid_schema_name
	"42P01": core.ErrStoreReplaced, // undefined_table
	"53100": core.ErrQuota,         // disk_full
	"54000": core.ErrTooLarge,      // program_limit_exceeded
	"XX001": core.ErrCorrupt,       // data_corrupted
	"XX002": core.ErrCorrupt,       // index_corrupted
}

var errNoStoreRow = core.Errorf(core.ErrCorrupt, "the table store has lost its row")

func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// storeError gives a non-nil error its code.
func storeError(err error) *core.Error {
	if known, ok := errors.AsType[*core.Error](err); ok {
		return known
	}
	code, special := codes[sqlState(err)]
	if !special {
		code = core.AsError(err).Code
	}
	return core.Errorf(code, "PostgreSQL: %w", err)
}

// rolledBack says whether an error from the batch that ends in COMMIT proves that it did not commit.
// Only the server's own ERROR does. Class 08 is also what a pooler says when it loses the server.
func rolledBack(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.SeverityUnlocalized == "ERROR" && !strings.HasPrefix(refusal.Code, "08")
}
