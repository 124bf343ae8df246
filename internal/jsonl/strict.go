package jsonl

import (
	"errors"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/ferrylog/ferrylog/core"
)

// DecodeStrictly reads one JSON value. Unlike encoding/json, it refuses unknown and repeated names,
// and text that is not UTF-8, which would otherwise name another stream than was meant.
func DecodeStrictly(in io.Reader, value any) error {
	err := json.UnmarshalRead(in, value, json.RejectUnknownMembers(true))
	if failure, ofInput := errors.AsType[*core.Error](err); ofInput {
		return failure
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		return core.Errorf(core.ErrMalformed, "there is no field %q", semantic.JSONPointer.LastToken())
	}
	if err != nil {
		return core.Errorf(core.ErrMalformed, "%v", err)
	}
	return nil
}
