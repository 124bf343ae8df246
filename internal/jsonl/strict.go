package jsonl

import (
	"encoding/json/v2"
	"errors"
	"io"
	"reflect"

	"github.com/ferrylog/ferrylog/core"
)

// DecodeStrictly reads one JSON value. Unlike encoding/json, it refuses unknown and repeated names,
// and text that is not UTF-8, which would otherwise name another stream than was meant.
func DecodeStrictly(in io.Reader, value any) error {
	err := json.UnmarshalRead(in, value, json.RejectUnknownMembers(true))
	if failure, ofInput := errors.AsType[*core.Error](err); ofInput {
		return failure
	}
	semantic, isJSON := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return nil
	case !isJSON:
		return notJSON(err)
	case errors.Is(err, json.ErrUnknownName):
		return core.Errorf(core.ErrMalformed, "there is no field %q", semantic.JSONPointer.LastToken())
	case semantic.JSONPointer != "":
		return core.Errorf(core.ErrMalformed, "the value at %s has the wrong type, or is out of range", semantic.JSONPointer)
	case reflect.TypeOf(value).Elem().Kind() == reflect.Slice:
		return core.Errorf(core.ErrMalformed, "not a JSON array")
	default:
		return core.Errorf(core.ErrMalformed, "not a JSON object")
	}
}
