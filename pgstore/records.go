package pgstore

import (
	"bytes"

	"github.com/ferrylog/ferrylog/core"
)

const selectRecords = `SELECT key, value, checksum FROM {schema}.records WHERE `

func scanRecord(c columns) (key string, value []byte, err error) {
	key, value = string(c[0]), bytes.Clone(c[1])
	if checksum(key, value) != c.number(2) {
		err = core.Errorf(core.ErrCorrupt, "record %q fails its checksum", key)
	}
	return key, value, err
}

func (tx *transaction) Records(keys []string) ([][]byte, error) {
	if tx.records == nil {
		tx.records = make(map[string][]byte, len(keys))
	}
	var unread []string
	var argument [][]byte
	for _, key := range keys {
		if _, known := tx.records[key]; !known {
			unread, argument = append(unread, key), append(argument, []byte(key))
		}
	}
	if len(unread) > 0 {
		if err := readByKey(tx, tx.records, unread, scanRecord, selectRecords+`key = ANY($1)`, argument); err != nil {
			return nil, err
		}
	}
	values := make([][]byte, len(keys))
	for i, key := range keys {
		values[i] = tx.records[key]
	}
	return values, nil
}

// keysIn returns the condition for a range, and its arguments.
func keysIn(keys core.Range) (condition string, arguments []any) {
	if keys.To == "" {
		return `key >= $1`, []any{[]byte(keys.From)}
	}
	return `key >= $1 AND key < $2`, []any{[]byte(keys.From), []byte(keys.To)}
}

func (tx *transaction) ScanRecords(keys core.Range, backward bool, limit int) (records []core.Record, err error) {
	condition, arguments := keysIn(keys)
	arguments = append(arguments, limit)
	err = tx.query(func(c columns) error {
		key, value, err := scanRecord(c)
		records = append(records, core.Record{Key: key, Value: value})
		return err
	}, selectRecords+condition+` ORDER BY key`+direction(backward)+` LIMIT `+parameter(len(arguments)), arguments...)
	if err != nil {
		return nil, err
	}
	return records, nil
}

func (w *writes) purgeRecords(keys core.Range) {
	condition, arguments := keysIn(keys)
	w.add(`DELETE FROM {schema}.records WHERE `+condition, arguments...)
}

func (w *writes) putRecords(records []core.Record) {
	var keys, values, deleted [][]byte
	var checksums []int64
	for _, record := range records {
		if len(record.Value) == 0 {
			deleted = append(deleted, []byte(record.Key))
			continue
		}
		keys, values = append(keys, []byte(record.Key)), append(values, record.Value)
		checksums = append(checksums, int64(checksum(record.Key, record.Value)))
	}
	if len(deleted) > 0 {
		w.add(`DELETE FROM {schema}.records WHERE key = ANY($1)`, deleted)
	}
	if len(keys) > 0 {
		w.add(`INSERT INTO {schema}.records (key, value, checksum) SELECT * FROM unnest($1::bytea[], $2::bytea[], $3::bigint[])
			ON CONFLICT (key) DO UPDATE SET value = excluded.value, checksum = excluded.checksum`, keys, values, checksums)
	}
}
