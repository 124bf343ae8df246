package core

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/ferrylog/ferrylog/chunk"
)

// WritePage writes, as a chunk, the next events and erasures of a scope for a replica, and returns
// the cursor after them. A page ends soon after size bytes, but never inside an append.
// It writes nothing if the scope has nothing new.
func (v *View) WritePage(out io.Writer, scope Scope, after Cursor, size int) (Cursor, error) {
	cursor, err := v.Cursor(after)
	if err != nil {
		return after, err
	}
	rows, size, err := v.pageRows(scope.ranges(), after.Position, &cursor, size)
	if err != nil {
		return after, err
	}
	if len(rows) == 0 {
		return cursor, nil
	}
	if buffer, ok := out.(*bytes.Buffer); ok {
		buffer.Grow(size + (len(rows)+1)*framingBytes)
	}
	marks, err := v.marksSince(after.Position, rows)
	page := sectionWriter{Writer: chunk.NewWriter(out, chunk.Header{})}
	for i := 0; i < len(rows) && err == nil; i++ {
		row := &rows[i]
		mark := marks[row.Stream]
		if row.isErasure() {
			mark, err = row.mark()
		} else {
			delete(marks, row.Stream)
		}
		if mark != (chunk.Mark{}) && err == nil {
			err = page.start(row.Stream, mark)
		}
		if !row.isErasure() && err == nil {
			err = page.event(row)
		}
	}
	if err != nil {
		return after, err
	}
	return cursor, page.Close()
}

// framingBytes is about what a chunk adds to an event's stream id and body.
const framingBytes = 24

// pageRows returns a page's rows and their size. If more follow, it moves the cursor back to the page's end.
func (v *View) pageRows(streams []Range, after uint64, cursor *Cursor, wanted int) (rows []Row, size int, err error) {
	for positions := (Window{Low: after + 1, High: cursor.Newest}); !positions.empty(); {
		// A backend may count more of a row than its id and its body.
		positions.Bytes = max(wanted-size, 0)/8*9 + firstPageBytes
		more, covered, err := v.AllRows(streams, positions)
		if err != nil {
			return nil, 0, err
		}
		rows = appendRows(rows, more)
		for i := len(rows) - len(more); i < len(rows); i++ {
			if size >= wanted && i > 0 && !sameAppend(&rows[i-1], &rows[i]) {
				// The last append may go on outside the scope, and the cursor must be past all of it.
				cursor.Position = rows[i].Position - 1
				return rows[:i], size, nil
			}
			size += len(rows[i].Stream) + len(rows[i].Body)
		}
		positions.advancePast(covered)
	}
	return rows, size, nil
}

func sameAppend(a, b *Row) bool {
	var first, second chunk.Body
	return !a.isErasure() && !b.isErasure() && a.parse(&first) == nil && b.parse(&second) == nil &&
		len(first.AppendID) > 0 && bytes.Equal(first.AppendID, second.AppendID) &&
		bytes.Equal(first.Author, second.Author) && first.Index < second.Index
}

// marksSince returns the marks of the rows' streams, if any may be news at the position. An event
// that an erasure left can come before that erasure in $all, and the replica needs the mark first.
func (v *View) marksSince(position uint64, rows []Row) (map[string]chunk.Mark, error) {
	if v.State().LastErasure <= position {
		return nil, nil
	}
	marks := map[string]chunk.Mark{}
	var ids []string
	for i := range rows {
		if _, seen := marks[rows[i].Stream]; !seen {
			marks[rows[i].Stream], ids = chunk.Mark{}, append(ids, rows[i].Stream)
		}
	}
	states, err := v.Streams(ids)
	for _, state := range states {
		marks[state.ID] = state.Mark
	}
	return marks, err
}

// Page is what WritePage wrote, checked and ready for a replica to apply.
type Page struct{ importer *importer }

// ReadPage checks a page, and keeps its bytes. No bytes are a page without events.
func ReadPage(ctx context.Context, encoded []byte) (*Page, error) {
	if len(encoded) == 0 {
		return &Page{&importer{}}, nil
	}
	im, err := newImporter(chunk.NewPieces(encoded, nil), ImportOptions{ApplyErasures: true})
	if err == nil {
		err = im.readStep(ctx)
	}
	if !errors.Is(err, errChunkEnded) {
		return nil, AsError(err)
	}
	if !im.reader.Header.Sealed {
		return nil, Errorf(ErrMalformed, "the page is not sealed")
	}
	return &Page{im}, nil
}

// Events counts the page's events.
func (p *Page) Events() uint64 { return p.importer.progress.Events }

// Erases says whether the page has an erasure mark.
func (p *Page) Erases() bool {
	return slices.ContainsFunc(p.importer.items, func(item importItem) bool { return item.version == 0 })
}

// AppendIDs returns the ids of the page's appends by one author.
func (p *Page) AppendIDs(author string) (ids []string) {
	var body chunk.Body
	for _, item := range p.importer.items {
		if item.version > 0 && body.Parse(item.body) == nil && string(body.Author) == author && len(body.AppendID) > 0 &&
			(len(ids) == 0 || ids[len(ids)-1] != string(body.AppendID)) {
			ids = append(ids, string(body.AppendID))
		}
	}
	return ids
}

// ApplyPage adds a page to a replica's log, and returns the erasures that it brought.
func (tx *Tx) ApplyPage(page *Page) ([]Erasure, error) {
	start := len(tx.staged.Rows)
	err := (&importStep{importer: page.importer, tx: tx}).stage()
	var erasures []Erasure
	for i := start; i < len(tx.staged.Rows) && tx.erased && err == nil; i++ {
		if row := &tx.staged.Rows[i]; row.isErasure() {
			var erasure Erasure
			erasure, err = row.erasure()
			erasures = append(erasures, erasure)
		}
	}
	return erasures, err
}
