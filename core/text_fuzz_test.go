package core_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ferrylog/ferrylog/chunk"
	"github.com/ferrylog/ferrylog/core"
)

// fuzzText checks that parse either says ErrInvalid, or gives a value that survives being printed.
func fuzzText[T interface {
	comparable
	fmt.Stringer
}](f *testing.F, parse func(string) (T, error), good map[string]T, bad ...string) {
	for text, want := range good {
		if got, err := parse(text); got != want || err != nil {
			f.Errorf("%q gives %v and %v, want %v", text, got, err, want)
		}
		f.Add(text)
	}
	for _, text := range bad {
		if got, err := parse(text); err == nil {
			f.Errorf("%q is taken for %v", text, got)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := parse(text)
		if errors.Is(err, core.ErrInvalid) {
			return
		}
		if again, againErr := parse(value.String()); again != value || errors.Join(err, againErr) != nil {
			t.Fatalf("%q gives %v (%v), and that gives %v (%v)", text, value, err, again, againErr)
		}
	})
}

func FuzzCursor(f *testing.F) {
	fuzzText(f, core.ParseCursor, map[string]core.Cursor{
		"": {}, "0.0.0": {}, "3.9007199254740991.ffffffffffffffff": {Position: 3, Newest: chunk.MaxNumber, Tag: 1<<64 - 1},
	}, "3", "3.4", "3.4.5.6", "-1.4.5", "3.9007199254740992.0", "3.4.g", " 3.4.5")
}

func FuzzExpectation(f *testing.F) {
	fuzzText(f, core.ParseExpectation, map[string]core.Expectation{
		"": core.Any, "any": core.Any, "exists": core.Exists, "0": core.NoStream, "7": core.AtVersion(7),
		"7:ff": core.AtHead(core.Head{Version: 7, Hash: 255}),
	}, "Any", "-1", "1.5", "9007199254740992", "7:", ":ff", "7:ff:0")
}
