package packed

import (
	"context"

	"github.com/ferrylog/ferrylog/core"
)

// ReplaceAll makes $all one row with this value, under good checksums.
func (b *Backend) ReplaceAll(value []byte) error {
	return b.write(context.Background(), func(r *reader) (*transition, error) {
		e, all := newEdit(r), newBuilder(EventsGlobal, &b.options)
		all.add(core.KeyNumber(1), value, nil)
		e.manifest.Main.All = table{{Segments: e.store(EventsGlobal, all.finish())}}
		return e.transition(nil)
	})
}

// RootOfVersion is the root of a store with another format.
func RootOfVersion(version byte) []byte {
	return sealed(append([]byte(rootMagic), version, 0, 0, 0, 0xff))
}
