package app

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"

	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"

	"github.com/ferrylog/ferrylog/core"
)

// encode is json.Marshal, except that it refuses a string that is not UTF-8.
func encode(value any) ([]byte, error) {
	encoded, err := jsonv2.Marshal(addressable(value), encodeOptions)
	if err != nil {
		return nil, core.Errorf(core.ErrInvalid, "a %T cannot be JSON: %w", value, err)
	}
	return encoded, nil
}

var encodeOptions = jsonv2.JoinOptions(json.DefaultOptionsV1(), jsontext.AllowInvalidUTF8(false))

// addressable points at a copy of value. Marshal otherwise passes over the methods of pointers, and
// writes a big.Int as {}.
func addressable(value any) any {
	if value == nil {
		return nil
	}
	pointer := reflect.New(reflect.TypeOf(value))
	pointer.Elem().Set(reflect.ValueOf(value))
	return pointer.Interface()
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
	if place, why := lossIn(part{t, false}, map[part]bool{}); why != "" {
		return core.Errorf(core.ErrInvalid, "JSON would change %v%s, which %s", t, place, why)
	}
	return nil
}

// part is a type within another. One that a map holds by value has no address.
type part struct {
	reflect.Type
	inMap bool
}

func writesItself(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[jsonv2.MarshalerTo](t) ||
		implements[encoding.TextMarshaler](t) || implements[encoding.TextAppender](t)
}

func readsItself(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[jsonv2.UnmarshalerFrom](t) || implements[encoding.TextUnmarshaler](t)
}

func implements[Interface any](t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[Interface]())
}

func lossIn(t part, seen map[part]bool) (place, why string) {
	switch pointer := reflect.PointerTo(t.Type); {
	case t.inMap && writesItself(pointer) && !writesItself(t.Type):
		return "", "has its JSON form only behind a pointer; make the map hold pointers"
	case seen[t] || writesItself(pointer) && readsItself(pointer):
		return "", ""
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return "", "is of kind " + t.Kind().String()
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return lossIn(part{t.Elem(), t.Kind() == reflect.Map}, seen)
	case reflect.Array:
		return lossIn(part{t.Elem(), t.inMap}, seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if place, why = lossInField(field, t.inMap, seen); why != "" {
				return "." + field.Name + place, why
			}
		}
	}
	return "", ""
}

func lossInField(field reflect.StructField, inMap bool, seen map[part]bool) (place, why string) {
	switch tag := field.Tag.Get("json"); {
	case !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct):
		return "", "is not exported"
	case tag == "-":
		return "", "is left out by its tag"
	case field.Type.Kind() == reflect.Map && strings.Contains(tag, ",omitempty"):
		return "", "would turn from empty to nil; use omitzero"
	}
	return lossIn(part{field.Type, inMap}, seen)
}
