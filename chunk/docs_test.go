package chunk_test

import (
	"bytes"
	"encoding/hex"
	"os"
	"regexp"
	"testing"

	"github.com/ferrylog/ferrylog/chunk"
)

func TestTheDocumentedExampleIsWhatWeWrite(t *testing.T) {
	page, err := os.ReadFile("../docs/chunk-format.md")
	if err != nil {
		t.Fatal(err)
	}
	listing := regexp.MustCompile("(?s)## Byte by byte.*?```(.*?)```").FindSubmatch(page)[1]
	documented, err := hex.AppendDecode(nil, regexp.MustCompile(`;.*|\s`).ReplaceAll(listing, nil))
	body := chunk.Body{Version: 1, SchemaVersion: 1, Type: []byte("E"), Payload: []byte("hi")}
	written := write(t, chunk.Header{}, []item{
		{kind: chunk.KindHeading, heading: chunk.Heading{Stream: []byte("a")}}, {kind: chunk.KindBlock, body: body.Encode(nil)},
	})
	if err != nil || !bytes.Equal(documented, written) {
		t.Errorf("the page has %x (%v), and we write %x", documented, err, written)
	}
}
