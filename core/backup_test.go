package core_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/memstore"
)

// backupWith returns the backup of a store with an event, an erasure and a record of this value.
func backupWith(t *testing.T, value []byte) []byte {
	t.Helper()
	store, ctx := memstore.Open(), t.Context()
	defer store.Close()
	_, err := store.Append(ctx, "a", []core.NewEvent{{Type: "T"}, {Type: "U"}}, &core.AppendOptions{ID: "one"})
	var backup bytes.Buffer
	err = errors.Join(err, store.TruncateStream(ctx, "a", 2), store.Update(ctx, func(tx *core.Tx) error {
		tx.Put("app/value", value)
		return nil
	}), store.Backup(ctx, &backup, nil))
	if err != nil {
		t.Fatal(err)
	}
	return backup.Bytes()
}

func TestRestoreRefusesEveryCutAndFlippedBit(t *testing.T) {
	whole := backupWith(t, []byte("value"))
	store := memstore.Open()
	defer store.Close()
	for at := range whole {
		damaged := [][]byte{whole[:at]}
		for bit := range 8 {
			damaged = append(damaged, slices.Clone(whole))
			damaged[bit+1][at] ^= 1 << bit
		}
		for i, backup := range damaged {
			if _, err := store.Restore(t.Context(), bytes.NewReader(backup), nil); err == nil {
				t.Fatalf("damage %d at byte %d was restored", i, at)
			}
		}
	}
	if _, err := store.Restore(t.Context(), bytes.NewReader(whole), nil); err != nil {
		t.Fatal(err)
	}
}

func TestBackupCarriesARecordLongerThanAnItem(t *testing.T) {
	value := bytes.Repeat([]byte("0123456"), chunk.MaxItem/6)
	store := memstore.Open()
	defer store.Close()
	_, err := store.Restore(t.Context(), bytes.NewReader(backupWith(t, value)), nil)
	var restored []byte
	err = errors.Join(err, store.View(t.Context(), func(v *core.View) (err error) {
		restored, err = v.Record("app/value")
		return err
	}))
	if err != nil || !bytes.Equal(restored, value) {
		t.Fatalf("got %d bytes of %d, and error %v", len(restored), len(value), err)
	}
}

func TestBackupRefusesAReplica(t *testing.T) {
	store := memstore.Open()
	defer store.Close()
	if err := store.Update(t.Context(), (*core.Tx).BecomeReplica); err != nil {
		t.Fatal(err)
	}
	if err := store.Backup(t.Context(), io.Discard, nil); !errors.Is(err, core.ErrInvalid) {
		t.Fatalf("got %v", err)
	}
}

func TestRestoreRefusesANewerFormat(t *testing.T) {
	var backup bytes.Buffer
	formatTwo := "ferrylog backup \xa1\x00\x02"
	if err := chunk.NewWriter(&backup, chunk.Header{Extra: []byte(formatTwo)}).Close(); err != nil {
		t.Fatal(err)
	}
	store := memstore.Open()
	defer store.Close()
	if _, err := store.Restore(t.Context(), &backup, nil); !errors.Is(err, core.ErrUpgrade) {
		t.Fatalf("got %v", err)
	}
}
