package jsbridge

import (
	"reflect"
	"testing"

	"github.com/ferrylog/ferrylog/core"
)

func TestAPageKeepsNoBytesOfTheEventsThatItWasGiven(t *testing.T) {
	var fresh, reusing pageWriter
	reused := make([]byte, 2)
	for _, name := range []string{"a1", "a2", "a2", "é", "a1"} {
		fresh.add(&core.RawEvent{Stream: []byte(name)})
		copy(reused, name)
		reusing.add(&core.RawEvent{Stream: reused})
	}
	if !reflect.DeepEqual(reusing.page, fresh.page) {
		t.Errorf("the names are %q, and not %q", reusing.page[partNames], fresh.page[partNames])
	}
}
