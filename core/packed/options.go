package packed

import "cmp"

// Options tune a backend, and may differ each time that a store is opened.
// Zero fields get the values that suit IndexedDB.
type Options struct {
	// TailCommits and TailBytes bound what is kept as tail records before it is packed.
	TailCommits, TailBytes int
	// AllPageBytes bounds a page of $all, StreamPageBytes a page of events by stream, and PageBytes
	// a page of heads or records. ValueBytes bounds each of them as it is stored, once compressed.
	// One entry may pass them all.
	AllPageBytes, StreamPageBytes, PageBytes, ValueBytes int
	// PlainAll leaves the pages of $all uncompressed, for an engine that fetches bytes faster than they expand.
	PlainAll bool
	// SegmentPages is the most pages under one index.
	SegmentPages int
	// StepBytes is about how much one step of merging or erasing rewrites.
	StepBytes int
	// SpillBytes is how much of a large commit a SpillingEngine is given at a time, at least.
	SpillBytes int
	// Fanout is how many runs of like size are merged into one.
	Fanout int
	// CacheBytes bounds the cache of pages.
	CacheBytes int
	// ScratchBytes bounds the rows that one step reads into a core.Scratch. Where a fetch costs little,
	// steps that stay in the processor's cache are quickest.
	ScratchBytes int
	// MergeInline merges before a commit returns rather than in the background, which makes the
	// order of all writes repeatable.
	MergeInline bool
	// InstantCommits says that the engine never waits, so that nothing is gained by working beside it.
	InstantCommits bool
	// StoreID is the id that a new store gets. It is random if left empty.
	StoreID string
}

// NativeOptions suit an engine on a local disk.
func NativeOptions() Options {
	return Options{
		TailCommits: 4096, TailBytes: 2 << 20, StreamPageBytes: 16 << 10, PlainAll: true, StepBytes: 8 << 20, SpillBytes: 8 << 20,
		CacheBytes: 48 << 20, ScratchBytes: 300 << 10,
	}
}

// TinyOptions make a few events enough for packing and merging. They are for tests.
func TinyOptions() Options {
	return Options{
		TailCommits: 5, TailBytes: 2000, AllPageBytes: 600, StreamPageBytes: 300, PageBytes: 300, ValueBytes: 450, SegmentPages: 4,
		StepBytes: 2000, SpillBytes: 2000, Fanout: 3, CacheBytes: 4000, MergeInline: true,
	}
}

func (o *Options) compresses(partition Partition) bool {
	return partition != EventsGlobal || !o.PlainAll
}

func (o Options) withDefaults() Options {
	o.TailCommits = cmp.Or(o.TailCommits, 256)
	o.TailBytes = cmp.Or(o.TailBytes, 256<<10)
	o.AllPageBytes = cmp.Or(o.AllPageBytes, 240_000)
	o.StreamPageBytes = cmp.Or(o.StreamPageBytes, 120_000)
	o.PageBytes = cmp.Or(o.PageBytes, 16<<10)
	// Chromium keeps a value of 64 KiB or more in a file of its own, which can get lost.
	o.ValueBytes = cmp.Or(o.ValueBytes, 64_000)
	o.SegmentPages = cmp.Or(o.SegmentPages, 256)
	o.StepBytes = cmp.Or(o.StepBytes, 1<<20)
	o.SpillBytes = cmp.Or(o.SpillBytes, 300_000)
	o.Fanout = max(cmp.Or(o.Fanout, 6), 2)
	o.CacheBytes = cmp.Or(o.CacheBytes, 24<<20)
	o.ScratchBytes = cmp.Or(o.ScratchBytes, 1<<20)
	return o
}
