package pgstore

import (
	"fmt"
	"strings"

	"github.com/ferrylog/ferrylog/core"
)

// A read of $all by path walks an index on (key, position), so that its work follows the scope and
// not the log. Index 0 has whole stream ids as keys. Index n has the first n segments of the ids
// that have more, and a path that is deeper than the last index uses that one with a filter.
//
// They index position + 0. Given plain position, the planner may walk the primary key instead, and
// filter the whole log, whenever its statistics say that most rows have the same key.
const deepestIndex = 6

func indexKey(depth int) (key, condition string) {
	if depth == 0 {
		return "stream", "true"
	}
	segments := make([]string, depth)
	for i := range segments {
		segments[i] = fmt.Sprintf("split_part(stream, '/', %d)", i+1)
	}
	return strings.Join(segments, " || '/' || "), "stream LIKE '" + strings.Repeat("%/", depth) + "%'"
}

func pathIndexesSQL() string {
	var statements strings.Builder
	for depth := range deepestIndex + 1 {
		key, condition := indexKey(depth)
		fmt.Fprintf(&statements, "CREATE INDEX log_path_%d ON {schema}.log ((%s), (position + 0)) WHERE %s;\n", depth, key, condition)
	}
	return statements.String()
}

// noIndex is the depth of a range that is neither one stream nor all that is under a path.
const noIndex = deepestIndex + 1

func indexFor(ids core.Range) (depth int, key string) {
	if ids.To == ids.From+"\x01" || ids.To == ids.From+"\x00" {
		return 0, ids.From
	}
	if path, found := strings.CutSuffix(ids.From, "/"); found && ids == core.Prefixed(ids.From) {
		segments := strings.Split(path, "/")
		depth = min(len(segments), deepestIndex)
		return depth, strings.Join(segments[:depth], "/")
	}
	return noIndex, ""
}

// rowsInRanges returns a source of rows for a rowQuery, with its arguments. It has the first rows
// of the window for each range.
func rowsInRanges(ranges []core.Range, backward bool) (source string, arguments []any) {
	var byDepth [noIndex + 1]struct{ keys, from, to []string }
	for _, ids := range ranges {
		depth, key := indexFor(ids)
		group := &byDepth[depth]
		group.keys = append(group.keys, textBound(key))
		group.from, group.to = append(group.from, textBound(ids.From)), append(group.to, upperTextBound(ids.To))
	}
	var branches []string
	for depth, group := range byDepth {
		if group.keys == nil {
			continue
		}
		order, condition := "position", "true"
		if depth != noIndex {
			key, partial := indexKey(depth)
			order, condition = "position + 0", key+" = r.key AND "+partial
		}
		first := len(arguments) + 5
		arguments = append(arguments, group.keys, group.from, group.to)
		// IS TRUE keeps the planner from taking the range to an index by stream, and then sorting.
		branches = append(branches, fmt.Sprintf(`
			SELECT found.* FROM unnest($%d::text[], $%d::text[], $%d::text[]) AS r (key, low, high), LATERAL (
				SELECT * FROM {schema}.log
				WHERE %s AND (stream >= r.low AND stream < r.high) IS TRUE AND %s BETWEEN $1 AND $2
				ORDER BY %[5]s%s LIMIT $3
			) AS found`, first, first+1, first+2, condition, order, direction(backward)))
	}
	return "(" + strings.Join(branches, " UNION ALL") + ") AS picked", arguments
}
