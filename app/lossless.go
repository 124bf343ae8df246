package app

import (
	"encoding"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"reflect"
	"strings"

	"github.com/ferrylog/ferrylog/core"
)

// checkLossless refuses a type whose values would not come back from JSON as they went in.
func checkLossless(t reflect.Type) error { return lossSearch{exact: true}.check(t) }

// checkWritten refuses a type that has data which JSON would leave out unasked.
func checkWritten(t reflect.Type) error { return lossSearch{}.check(t) }

// lossSearch walks a type. When it is exact, what comes back in another form counts as lost too.
type lossSearch struct {
	exact bool
	seen  map[part]bool
}

func (s lossSearch) check(t reflect.Type) error {
	s.seen = map[part]bool{}
	if place, why := s.in(part{t, false}); why != "" {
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

func (s lossSearch) in(t part) (place, why string) {
	switch pointer := reflect.PointerTo(t.Type); {
	case t.inMap && writesItself(pointer) && !writesItself(t.Type):
		return "", "has its JSON form only behind a pointer; make the map hold pointers"
	case s.seen[t] || writesItself(pointer) && readsItself(pointer):
		return "", ""
	}
	s.seen[t] = true
	switch t.Kind() {
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		if s.exact {
			return "", "is of kind " + t.Kind().String()
		}
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return s.in(part{t.Elem(), t.Kind() == reflect.Map})
	case reflect.Array:
		return s.in(part{t.Elem(), t.inMap})
	case reflect.Struct:
		for field := range t.Fields() {
			if place, why = s.inField(field, t.inMap); why != "" {
				return "." + field.Name + place, why
			}
		}
	}
	return "", ""
}

func (s lossSearch) inField(field reflect.StructField, inMap bool) (place, why string) {
	switch tag := field.Tag.Get("json"); {
	case field.Name == "_" || tag == "-" && !s.exact:
		return "", ""
	case !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct):
		return "", "is not exported"
	case tag == "-":
		return "", "is left out by its tag"
	case s.exact && field.Type.Kind() == reflect.Map && strings.Contains(tag, ",omitempty"):
		return "", "would turn from empty to nil; use omitzero"
	}
	return s.in(part{field.Type, inMap})
}
