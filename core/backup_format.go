package core

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/ferrylog/ferrylog/chunk"
)

// A backup is a sealed chunk whose header has a backupHeader as its Extra, and whose sections are:
//
//   - Events: the heading has the first one's position, and the stream's mark if it has one.
//   - An erasure: no blocks. The heading has its position and the stream's mark, and its Extra is
//     the erasure's row.
//   - Records: no blocks and no position. The Extras of these sections, joined, are the keys and
//     values in turn, each after its length as a varint. So a record may be longer than an item.
const (
	backupMagic    = "ferrylog backup "
	backupFormat   = 1
	recordsSection = "$records"
	recordsPiece   = 256 << 10
)

type backupHeader struct {
	Format      uint64 `cbor:"0,keyasint"`
	StoreID     string `cbor:"1,keyasint"`
	Time        uint64 `cbor:"2,keyasint"`
	Last        uint64 `cbor:"3,keyasint"`
	LastErasure uint64 `cbor:"4,keyasint"`
	Resets      uint64 `cbor:"5,keyasint"`
}

// BackupInfo describes a backup.
type BackupInfo struct {
	StoreID string `json:"storeId"`
	// Last is the highest position that the store had handed out.
	Last uint64 `json:"position"`
	// Time is when the backup began.
	Time time.Time `json:"time"`
}

// DescribeBackup says whether a chunk with this header is a backup, and of what.
func DescribeBackup(header chunk.Header) (info BackupInfo, isBackup bool, err error) {
	parsed, isBackup, err := parseBackupHeader(header)
	return parsed.info(), isBackup, err
}

// CheckBackup gives the error with which Restore would refuse a chunk that has this header.
func CheckBackup(header chunk.Header) error {
	_, err := requireBackupHeader(header)
	return err
}

func requireBackupHeader(header chunk.Header) (backupHeader, error) {
	parsed, isBackup, err := parseBackupHeader(header)
	if !isBackup {
		err = Errorf(ErrInvalid, "this chunk is an export, not a backup: import it instead")
	}
	return parsed, err
}

func (h backupHeader) info() BackupInfo { return BackupInfo{h.StoreID, h.Last, fromMillis(h.Time)} }

func (h backupHeader) encode() chunk.Header {
	encoded, _ := cbor.Marshal(h) // numbers and a string cannot fail
	return chunk.Header{Extra: append([]byte(backupMagic), encoded...)}
}

func parseBackupHeader(header chunk.Header) (h backupHeader, isBackup bool, err error) {
	encoded, found := strings.CutPrefix(string(header.Extra), backupMagic)
	if !found || !header.Sealed {
		return h, false, nil
	}
	err = cbor.Unmarshal([]byte(encoded), &h)
	switch {
	case h.Format > backupFormat:
		return h, true, Errorf(ErrUpgrade, "the backup has format %d, and this Ferrylog reads up to %d", h.Format, backupFormat)
	case err != nil || h.StoreID == "" || h.Last > chunk.MaxNumber:
		return h, true, Errorf(ErrMalformed, "the header of the backup cannot be read")
	}
	return h, true, nil
}

func appendRecord(dst []byte, record Record) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(record.Key))), record.Key...)
	return append(binary.AppendUvarint(dst, uint64(len(record.Value))), record.Value...)
}

// cutRecord takes a record off the front of data, if all of it is there.
func cutRecord(data []byte) (record Record, rest []byte, whole bool) {
	var fields [2][]byte
	rest = data
	for i := range fields {
		length, n := binary.Uvarint(rest)
		if n <= 0 || length > uint64(len(rest)-n) {
			return Record{}, data, false
		}
		end := n + int(length)
		fields[i], rest = rest[n:end:end], rest[end:]
	}
	return Record{string(fields[0]), fields[1]}, rest, true
}
