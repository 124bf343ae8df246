package core

import (
	"iter"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferrylog/ferrylog/chunk"
)

// CheckStreamID says whether id is non-empty UTF-8 of at most 1 KiB, without control characters.
func CheckStreamID(id string) error { return checkName("stream id", id, chunk.MaxStreamID) }

func checkName(what, name string, limit int) error {
	switch {
	case name == "":
		return Errorf(ErrInvalid, "the %s is empty", what)
	case len(name) > limit:
		return Errorf(ErrTooLarge, "the %s has %d bytes, and the limit is %d", what, len(name), limit)
	case !utf8.ValidString(name):
		return Errorf(ErrInvalid, "the %s %q is not UTF-8", what, name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return Errorf(ErrInvalid, "the %s %q has a control character", what, name)
	}
	return nil
}

// CheckPath says whether path is a path: a stream id, or "" for all streams. A path that ends in
// "/" is refused, because it would cover almost nothing of what its writer meant.
func CheckPath(path string) error {
	if path == "" {
		return nil
	}
	if trimmed, found := strings.CutSuffix(path, "/"); found {
		return Errorf(ErrInvalid, "the path %q ends in a slash; %q covers all streams under it", path, trimmed)
	}
	return checkName("path", path, chunk.MaxStreamID)
}

// Covers says whether a stream, or another path, is under path: "team/a" covers "team/a" and
// "team/a/1", but not "team/ab". The empty path covers everything.
func Covers(path, stream string) bool {
	rest, found := strings.CutPrefix(stream, path)
	return found && (path == "" || rest == "" || rest[0] == '/')
}

// coveringPaths yields every path that covers the stream.
func coveringPaths(stream string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := range len(stream) + 1 {
			if (end == 0 || end == len(stream) || stream[end] == '/') && !yield(stream[:end]) {
				return
			}
		}
	}
}

// Scope is a set of paths. An empty Scope covers nothing, and Scope{""} everything.
type Scope []string

// Check says whether each path is valid.
func (s Scope) Check() error {
	for _, path := range s {
		if err := CheckPath(path); err != nil {
			return err
		}
	}
	return nil
}

// Covers says whether one of the paths covers the stream.
func (s Scope) Covers(stream string) bool {
	return slices.ContainsFunc(s, func(path string) bool { return Covers(path, stream) })
}

// Normal returns the one shortest, sorted form of the scope. It is never nil.
func (s Scope) Normal() Scope {
	sorted := slices.Sorted(slices.Values(s))
	normal := Scope{}
	for _, path := range sorted {
		if !normal.sortedCovers(path) {
			normal = append(normal, path)
		}
	}
	return normal
}

func (s Scope) sortedCovers(stream string) bool {
	for path := range coveringPaths(stream) {
		if _, found := slices.BinarySearch(s, path); found {
			return true
		}
	}
	return false
}

// Intersect returns the normal scope that covers what both cover.
func (s Scope) Intersect(other Scope) Scope {
	s, other = s.Normal(), other.Normal()
	var both Scope
	for _, pair := range [2][2]Scope{{s, other}, {other, s}} {
		for _, path := range pair[0] {
			if pair[1].sortedCovers(path) {
				both = append(both, path)
			}
		}
	}
	return both.Normal()
}

// ranges gives the ids that the scope covers, in the form that Log.AllRows takes.
func (s Scope) ranges() []Range {
	ranges := []Range{}
	for _, path := range s.Normal() {
		if path == "" {
			return nil
		}
		ranges = append(ranges, onlyStream(path), Prefixed(path+"/"))
	}
	sort.Slice(ranges, func(a, b int) bool { return ranges[a].From < ranges[b].From })
	return ranges
}

// onlyStream holds just this id, since no id has a control character. It ends in 1 rather than 0
// so that it also holds keys made of the id, a 0 and a suffix.
func onlyStream(id string) Range { return Range{id, id + "\x01"} }

// InRanges says whether a stream is in the ranges that Log.AllRows was given.
func InRanges(ranges []Range, stream string) bool {
	i, found := slices.BinarySearchFunc(ranges, stream, func(r Range, id string) int { return strings.Compare(r.From, id) })
	return ranges == nil || found || i > 0 && ranges[i-1].Contains(stream)
}

// spelledOut replaces the nil that stands for all streams.
func spelledOut(ranges []Range) []Range {
	if ranges == nil {
		return []Range{{}}
	}
	return ranges
}

// Filter picks events from $all. The zero Filter picks all of them.
type Filter struct {
	// Stream picks exactly one stream, and Path all the streams that it covers. Set one at most.
	Stream, Path string
	// Types, if not empty, picks the events that have one of these types.
	Types []string
	// Within, if not nil, leaves out the streams that it does not cover. It is for grants.
	Within Scope
}

func (f Filter) ranges() ([]Range, error) {
	switch {
	case f.Stream == "" && f.Within == nil:
		return Scope{f.Path}.ranges(), CheckPath(f.Path)
	case f.Stream == "":
		return Scope{f.Path}.Intersect(f.Within).ranges(), CheckPath(f.Path)
	case f.Path != "":
		return nil, Errorf(ErrInvalid, "a filter takes a stream or a path, not both")
	case f.Within != nil && !f.Within.Covers(f.Stream):
		return []Range{}, nil
	}
	return []Range{onlyStream(f.Stream)}, CheckStreamID(f.Stream)
}
