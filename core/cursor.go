package core

import (
	"encoding/binary"
	"strconv"
	"strings"
)

// Cursor is a place in $all that also knows which history it is a place in, so that it is refused
// by a store that was restored from an older copy, or reset. The zero Cursor is the beginning.
type Cursor struct {
	// Position is the last one that has been dealt with. It may be lowered, to resume from an
	// earlier event.
	Position uint64
	// Newest is where the store's newest commit ended when the cursor was made, and Tag is that
	// commit's random tag.
	Newest, Tag uint64
}

func tagKey(position uint64) string { return tagKeys + KeyNumber(position) }

// Cursor returns a cursor at the end of $all. It also checks that the earlier cursors belong to
// this history, and returns ErrHistoryChanged if one does not.
func (v *View) Cursor(earlier ...Cursor) (Cursor, error) {
	last := v.State().Last
	keys := []string{tagKey(last)}
	for _, cursor := range earlier {
		keys = append(keys, tagKey(cursor.Newest))
	}
	tags, err := v.Records(keys)
	if err != nil {
		return Cursor{}, err
	}
	for i, cursor := range earlier {
		if cursor.Position > cursor.Newest || cursor.Newest > 0 && string(tags[i+1]) != KeyNumber(cursor.Tag) {
			return Cursor{}, Errorf(ErrHistoryChanged, "the cursor belongs to another history: the store was restored, reset or replaced")
		}
	}
	if last == 0 {
		return Cursor{}, nil
	}
	if len(tags[0]) != 8 {
		return Cursor{}, Errorf(ErrCorrupt, "the tag of the commit at position %d is missing", last)
	}
	return Cursor{last, last, binary.BigEndian.Uint64(tags[0])}, nil
}

// String gives the position, the newest position and the tag in hexadecimal, joined by dots.
func (c Cursor) String() string {
	return strconv.FormatUint(c.Position, 10) + "." + strconv.FormatUint(c.Newest, 10) + "." + strconv.FormatUint(c.Tag, 16)
}

// ParseCursor reads the form of Cursor.String. The empty string is the beginning.
func ParseCursor(text string) (Cursor, error) {
	if text == "" {
		return Cursor{}, nil
	}
	position, rest, _ := strings.Cut(text, ".")
	newest, tag, _ := strings.Cut(rest, ".")
	var cursor Cursor
	var errs [3]error
	cursor.Position, errs[0] = strconv.ParseUint(position, 10, 53)
	cursor.Newest, errs[1] = strconv.ParseUint(newest, 10, 53)
	cursor.Tag, errs[2] = strconv.ParseUint(tag, 16, 64)
	if errs != [3]error{} {
		return Cursor{}, Errorf(ErrInvalid, "%q is not a cursor", text)
	}
	return cursor, nil
}

// MarshalText gives the form of String.
func (c Cursor) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads the form of String.
func (c *Cursor) UnmarshalText(text []byte) (err error) {
	*c, err = ParseCursor(string(text))
	return err
}
