package storetest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

// reference is the plainest store that follows the rules. Its log has events without positions.
type reference struct {
	log     []core.Event
	streams map[string]referenceStream
	records map[string]string
}

type referenceStream struct {
	version, erased uint64
	deleted         bool
}

func (r *reference) clone() reference {
	return reference{slices.Clone(r.log), maps.Clone(r.streams), maps.Clone(r.records)}
}

func (r *reference) add(event core.Event) {
	stream := r.streams[event.Stream]
	stream.version++
	event.Version, r.streams[event.Stream] = stream.version, stream
	r.log = append(r.log, event)
}

func (r *reference) erase(erasure core.Erasure) {
	stream := r.streams[erasure.Stream]
	if stream.deleted = stream.deleted || erasure.Deleted; stream.deleted {
		erasure.Before = stream.version + 1
	}
	stream.erased = max(stream.erased, min(erasure.Before-1, stream.version))
	r.streams[erasure.Stream] = stream
	r.log = slices.DeleteFunc(r.log, func(e core.Event) bool { return e.Stream == erasure.Stream && e.Version <= stream.erased })
}

// take imports blocks stream by stream.
func (r *reference) take(blocks []block, skipPresent bool) core.ImportReport {
	report := core.ImportReport{Sealed: true, Streams: []core.StreamReport{}}
	for _, b := range blocks {
		i := slices.IndexFunc(report.Streams, func(s core.StreamReport) bool { return s.Stream == b.stream })
		if i < 0 {
			i, report.Streams = len(report.Streams), append(report.Streams, core.StreamReport{Stream: b.stream, Outcome: core.ImportComplete})
		}
		line, stream := &report.Streams[i], r.streams[b.stream]
		switch {
		case line.Outcome != core.ImportComplete:
		case b.corrupt:
			line.Outcome = core.ImportCorrupt
		case skipPresent && b.version <= stream.version && (b.version <= stream.erased || r.has(b)):
			report.Skipped++
		case stream.deleted || b.version != stream.version+1:
			line.Outcome, line.Got = core.ImportMismatch, b.version
		default:
			r.add(core.Event{Stream: b.stream, Type: "Noted", SchemaVersion: 1, Payload: []byte(b.payload)})
			report.Imported++
		}
		line.Version = r.streams[b.stream].version
	}
	return report
}

func (r *reference) has(b block) bool {
	return slices.ContainsFunc(r.log, func(e core.Event) bool {
		return e.Stream == b.stream && e.Version == b.version && e.Type == "Noted" && e.Metadata == nil && string(e.Payload) == b.payload
	})
}

func under(path, stream string) bool {
	return path == "" || stream == path || strings.HasPrefix(stream, path+"/")
}

func picks(filter core.Filter, event core.Event) bool {
	return under(filter.Path, event.Stream) && cmp.Or(filter.Stream, event.Stream) == event.Stream &&
		(filter.Types == nil || slices.Contains(filter.Types, event.Type)) &&
		(filter.Within == nil || slices.ContainsFunc(filter.Within, func(path string) bool { return under(path, event.Stream) }))
}

// selected returns the values that pass, in the order and number that a read would give.
func selected[T any](values []T, backward bool, limit int, pass func(T) bool) (kept []T) {
	for _, value := range values {
		if pass(value) {
			kept = append(kept, value)
		}
	}
	if backward {
		slices.Reverse(kept)
	}
	return kept[:min(len(kept), cmp.Or(limit, len(kept)))]
}

func (r *reference) list(options core.ListOptions) []core.StreamInfo {
	ids := selected(slices.Sorted(maps.Keys(r.streams)), false, options.Limit, func(id string) bool {
		return under(options.Path, id) && id > options.After && r.streams[id].version > 0 && !r.streams[id].deleted
	})
	return mapped(ids, func(id string) core.StreamInfo {
		return core.StreamInfo{Stream: id, Head: core.Head{Version: r.streams[id].version}, First: r.streams[id].erased + 1}
	})
}

func (r *reference) export(options core.ExportOptions) (blocks []block) {
	for _, id := range slices.Sorted(maps.Keys(r.streams)) {
		if stream := r.streams[id]; stream.erased > 0 || stream.deleted {
			blocks = append(blocks, block{stream: id, mark: chunk.Mark{Through: stream.erased, Deleted: stream.deleted}})
		}
	}
	blocks = append(blocks, mapped(r.log, blockOf)...)
	if options.ByStream || options.Streams != nil {
		slices.SortStableFunc(blocks, func(a, b block) int { return strings.Compare(a.stream, b.stream) })
	}
	return selected(blocks, false, 0, func(b block) bool {
		return under(options.Path, b.stream) && (options.Streams == nil || b.stream == options.Streams[0]) &&
			(b.version == 0 || b.version >= options.From)
	})
}

func blockOf(e core.Event) block {
	return block{stream: e.Stream, version: e.Version, payload: string(e.Payload)}
}
