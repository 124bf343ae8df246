package app

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"reflect"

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
