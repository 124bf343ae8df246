package core

// fetched is what one view gave a long read: pages that are still to be opened, and then rows.
type fetched struct {
	pages []StoredPage
	rows  []Row
	// scratch, if not nil, may hold the bytes of both.
	scratch *Scratch
}

func (f *fetched) empty() bool { return len(f.pages) == 0 && len(f.rows) == 0 }

// fetchAll is AllRows, but leaves the pages of a long read unopened where it can.
func (v *View) fetchAll(streams []Range, positions Window) (f fetched, covered uint64, err error) {
	if log, ok := v.Snapshot.(PagedLog); ok && streams == nil && positions.Bytes > firstPageBytes {
		if f.pages, covered, err = log.AllPages(positions); len(f.pages) > 0 || err != nil {
			return f, covered, err
		}
	}
	f.rows, covered, err = v.AllRows(streams, positions)
	return f, covered, err
}

// opener goes through what was fetched. The rows that it gives last until it gives the next.
type opener struct {
	opened []Row
	// scratch is nil if the rows' bytes are to be kept.
	scratch *Scratch
}

// take removes some rows from the start of f, perhaps none.
func (o *opener) take(f *fetched) (rows []Row, err error) {
	if len(f.pages) == 0 {
		rows, f.rows = f.rows, nil
		return rows, nil
	}
	if o.scratch != nil {
		o.scratch.Emptied()
	}
	o.opened, err = f.pages[0](o.opened[:0], o.scratch)
	f.pages = f.pages[1:]
	return o.opened, err
}
