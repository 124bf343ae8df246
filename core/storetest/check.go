package storetest

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"testing"

	"github.com/ferrylog/ferrylog/core"
)

// need takes the results of a call, and gives the value unless there was an error.
func need[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatalf("unexpected error: %v", err)
		}
		return value
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (s *subject) ok(err error) {
	s.t.Helper()
	need(0, err)(s.t)
}

// fails checks the error's code, and returns its details.
func (s *subject) fails(code core.Code, err error) core.Error {
	s.t.Helper()
	details, known := errors.AsType[*core.Error](err)
	if !known || details.Code != code {
		s.t.Fatalf("got error %v, want one with code %q", err, code)
	}
	return *details
}

func equal[T any](s *subject, what string, got, want T) {
	s.t.Helper()
	if !reflect.DeepEqual(got, want) {
		s.t.Fatalf("%s:\n got %s\nwant %s", what, brief(got), brief(want))
	}
}

// same is equal for lists: it names the first difference, and takes nil for empty.
func same[T any](s *subject, what string, got, want []T) {
	s.t.Helper()
	for i := range min(len(got), len(want)) {
		if !reflect.DeepEqual(got[i], want[i]) {
			s.t.Fatalf("%s, item %d of %d:\n got %s\nwant %s", what, i, len(want), brief(got[i]), brief(want[i]))
		}
	}
	if len(got) != len(want) {
		s.t.Fatalf("%s has %d items, want %d:\n got %s\nwant %s", what, len(got), len(want), brief(got), brief(want))
	}
}

func brief(value any) string { return fmt.Sprintf("%.600s", fmt.Sprintf("%+v", value)) }

func collect[T any](values iter.Seq2[T, error]) (all []T, _ error) {
	for value, err := range values {
		if err != nil {
			return all, err
		}
		all = append(all, value)
	}
	return all, nil
}

func mapped[T, U any](values []T, convert func(T) U) []U {
	converted := make([]U, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}
