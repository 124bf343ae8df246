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
	// Shape is set once the batch is accepted, and Code once it is rejected.
	Shape []RunShape
	Code  Code
}

// Receipt returns the receipt of one of the replica's own batches, or nil.
func (v *View) Receipt(id string) (receipt *Receipt, err error) {
	_, err = v.Decode(receiptKeys+id, &receipt)
	return receipt, err
}

// SetVerdict changes the verdict on a batch that is not in the outbox.
func (tx *Tx) SetVerdict(id string, verdict Verdict, code Code) error {
	return tx.editReceipt(id, func(receipt *Receipt) { receipt.Verdict, receipt.Code = verdict, code })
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
