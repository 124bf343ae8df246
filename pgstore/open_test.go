package pgstore

import (
	"bytes"
	"maps"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/ferrylog/ferrylog/core"
)

func TestNodesThatStartTogetherShareOneStore(t *testing.T) {
	address, ctx := database.NewURL(), patient(t)
	stores, errs := make([]*core.Store, 6), make([]error, 6)
	var starting sync.WaitGroup
	for i := range stores {
		starting.Go(func() { stores[i], errs[i] = Open(ctx, address, nil) })
	}
	starting.Wait()
	for i, store := range stores {
		ok(t, errs[i])
		if version := need(store.Append(ctx, "a", events("x"), nil))(t).Head.Version; version != uint64(i+1) {
			t.Errorf("node %d wrote version %d", i, version)
		}
		ok(t, store.Close())
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	s := newSubject(t)
	s.add("a", "1")
	s.exec(`UPDATE store SET format = format + 1`)
	before := need(dump(t, s.schema))(t)
	fails(t, core.ErrUpgrade, errorOf(Open(s.ctx, database.URL(), &Options{Schema: s.schema})))
	fails(t, core.ErrUpgrade, errorOf(s.Append(s.ctx, "a", events("2"), nil)))
	fails(t, core.ErrUpgrade, errorOf(s.Head(s.ctx, "a")))
	if !maps.EqualFunc(before, need(dump(t, s.schema))(t), bytes.Equal) {
		t.Fatal("the tables have changed")
	}
}

func TestASchemaMayHaveAnyName(t *testing.T) {
	const name = `Odd "name", {schema} $1 $$ é`
	store, ctx := open(t, database.URL()+"&schema="+url.PathEscape(name), nil), patient(t)
	need(store.Append(ctx, "a/b", events("1"), nil))(t)
	ok(t, store.Purge(ctx))
	again := open(t, database.URL(), &Options{Schema: name})
	if read := need(collect(again.ReadAll(ctx, &core.ReadAllOptions{Path: "a"})))(t); len(read) != 1 {
		t.Fatalf("read %v", read)
	}
}

func TestOpenRefusesBadSettings(t *testing.T) {
	s := newSubject(t)
	s.exec(`CREATE SCHEMA shop; CREATE TABLE shop.store (name text)`)
	s.exec(`CREATE DATABASE latin ENCODING LATIN1 LOCALE_PROVIDER libc TEMPLATE template0`)
	for _, address := range []string{
		"postgres://%zz",
		database.URL() + "&schema=shop",
		database.URL() + "&schema=" + strings.Repeat("x", 64),
		database.URL() + "&rewrite_mib=all",
		database.URL() + "&dbname=latin",
	} {
		fails(t, core.ErrInvalid, errorOf(Open(s.ctx, address, nil)))
	}
	fails(t, core.ErrInvalid, errorOf(Open(s.ctx, database.NewURL(), &Options{Schema: "other"})))
	s.answers(`SELECT count(*) FROM pg_tables WHERE schemaname = 'shop'`, "1")
}

func TestARoleNeedsOnlyRightsOnTheTables(t *testing.T) {
	s := newSubject(t)
	s.exec(`CREATE ROLE node LOGIN; GRANT USAGE ON SCHEMA ` + s.schema + ` TO node;
		GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ` + s.schema + ` TO node`)
	node := open(t, database.URL()+"&user=node", &Options{Schema: s.schema})
	need(node.Append(s.ctx, "a", events("1"), nil))(t)
	ok(t, node.DeleteStream(s.ctx, "a"))
	fails(t, core.ErrUnavailable, node.Purge(s.ctx))
}

func TestADroppedSchemaIsNoticed(t *testing.T) {
	s := newSubject(t)
	s.add("a", "1")
	s.exec(`DROP SCHEMA ` + s.schema + ` CASCADE`)
	fails(t, core.ErrStoreReplaced, errorOf(s.Append(s.ctx, "a", events("2"), nil)))
}

func TestAStoreCannotBeAReplica(t *testing.T) {
	s := newSubject(t)
	fails(t, core.ErrInvalid, s.Update(s.ctx, (*core.Tx).BecomeReplica))
}
