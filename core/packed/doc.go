// Package packed is a core.Backend that lays many events, and many short streams, into each value
// of a small key-value Engine. IndexedDB charges per record rather than per byte, and Pebble too
// is several times faster with pages than with rows. docs/stored-format.md has the bytes.
//
// A small commit writes one tail record and the root. When the tail is full, or a commit is large,
// it is packed into four sorted tables: $all, the events by stream, the heads and the records.
// A table is a list of runs, oldest first. Packing adds a run and rewrites nothing, and runs of
// like size are merged a step at a time in the background. Merging into shared pages at each commit
// instead would rewrite all of them for every step of a long, interleaved import.
//
// Pages never change and their numbers are never reused, so they can be cached without checks, and
// a reader needs no lock: if a page of its state has gone, it starts again on the newer state.
// The root, the manifest, segment indexes and pages form a tree in which each holds the checksums
// of its children, so a value that is damaged, missing or out of place is always noticed.
package packed
