package core

// Verdict is what has become of a replica's batch.
type Verdict uint8

// The verdicts.
const (
	VerdictPending Verdict = iota
	VerdictAccepted
	VerdictRejected
	// VerdictDiscarded follows a rejection, and frees the id for other events.
	VerdictDiscarded
)

// Receipt is what a replica remembers of each batch that it wrote. It holds no content.
type Receipt struct {
	_       struct{} `cbor:",toarray"`
	Verdict Verdict
	Attempt uint64
	Digest  uint64
	// Heads has the version and hash after each run, as the append returned them.
	Heads [][2]uint64
	// Sequence is the batch's place in the outbox, where it is or last was.
	Sequence uint64
	// Shape, the server's Position and the Author are set once the batch is accepted.
	Shape    []RunShape
	Position uint64
	Author   string
	// Code is set once it is rejected.
	Code Code
}

// Receipt returns the receipt of one of the replica's own batches, or nil.
func (v *View) Receipt(id string) (receipt *Receipt, err error) {
	_, err = v.Decode(receiptKeys+id, &receipt)
	return receipt, err
}

// Receipts returns the receipt of each id, or nil where the replica wrote no such batch.
func (v *View) Receipts(ids []string) ([]*Receipt, error) {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = receiptKeys + id
	}
	values, err := v.Records(keys)
	receipts := make([]*Receipt, len(values))
	for i := 0; i < len(values) && err == nil; i++ {
		if values[i] != nil {
			err = Record{keys[i], values[i]}.Decode(&receipts[i])
		}
	}
	return receipts, err
}

// EachReceipt calls visit with every batch that the replica wrote, in order of ids.
func (v *View) EachReceipt(visit func(id string, receipt *Receipt)) error {
	for record, err := range v.EachRecord(Prefixed(receiptKeys), false) {
		var receipt Receipt
		if err == nil {
			err = record.Decode(&receipt)
		}
		if err != nil {
			return err
		}
		visit(record.Key[len(receiptKeys):], &receipt)
	}
	return nil
}

// SetVerdict changes the verdict on a batch that is not in the outbox.
func (tx *Tx) SetVerdict(id string, verdict Verdict, code Code) error {
	return tx.editReceipt(id, func(receipt *Receipt) { receipt.Verdict, receipt.Code = verdict, code })
}

// SetAccepted records the acceptance of a batch that is not in the outbox. A shape that the receipt
// has from an earlier acceptance stays.
func (tx *Tx) SetAccepted(id string, shape []RunShape, acceptance Settlement) error {
	return tx.editReceipt(id, func(receipt *Receipt) {
		if receipt.Verdict, receipt.Position, receipt.Author = VerdictAccepted, acceptance.Position, acceptance.Author; receipt.Shape == nil {
			receipt.Shape = shape
		}
	})
}

func (tx *Tx) editReceipt(id string, edit func(*Receipt)) error {
	receipt, err := tx.Receipt(id)
	if err == nil && receipt == nil {
		err = Errorf(ErrCorrupt, "the receipt of batch %q is missing", id)
	}
	if err == nil {
		edit(receipt)
		tx.Encode(receiptKeys+id, receipt)
	}
	return err
}
