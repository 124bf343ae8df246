package app

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/ferrylog/ferrylog/core"
)

// encode is json.Marshal, except that it refuses a string that is not UTF-8.
func encode(value any) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, core.Errorf(core.ErrInvalid, "a %T cannot be JSON: %w", value, err)
	}
	// Marshal swaps bad bytes for this escape, but raw JSON may have it too.
	if bytes.Contains(encoded, []byte(`\ufffd`)) {
		if _, err := jsonv2.Marshal(value, jsonv1.DefaultOptionsV1(), jsontext.AllowInvalidUTF8(false)); err != nil {
			return nil, core.Errorf(core.ErrInvalid, "a %T holds a string that is not UTF-8, which JSON would change", value)
		}
	}
	return encoded, nil
}

// clone copies a value whose type has passed checkLossless.
func clone[T any](value T) (copied T, err error) {
	encoded, err := encode(value)
	if err != nil {
		return copied, err
	}
	return decodePayload[T](encoded)
}

// checkLossless refuses a type whose values would not come back from JSON as they went in.
func checkLossless(t reflect.Type) error {
	if place, why := lossIn(t, map[reflect.Type]bool{}); why != "" {
		return core.Errorf(core.ErrInvalid, "JSON would change %v%s, which %s", t, place, why)
	}
	return nil
}

func lossIn(t reflect.Type, seen map[reflect.Type]bool) (place, why string) {
	pointer := reflect.PointerTo(t)
	if seen[t] || pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return "", ""
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return "", "is of kind " + t.Kind().String()
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return lossIn(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if place, why = lossInField(field, seen); why != "" {
				return "." + field.Name + place, why
			}
		}
	}
	return "", ""
}

func lossInField(field reflect.StructField, seen map[reflect.Type]bool) (place, why string) {
	switch tag := field.Tag.Get("json"); {
	case !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct):
		return "", "is not exported"
	case tag == "-":
		return "", "is left out by its tag"
	case field.Type.Kind() == reflect.Map && strings.Contains(tag, ",omitempty"):
		return "", "would turn from empty to nil; use omitzero"
	}
	return lossIn(field.Type, seen)
}
