// Package signin turns bearer tokens into grants for ferrylog serve: one fixed token, and JWTs.
package signin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/server"
)

// Operator is the subject of the fixed token.
const Operator = "operator"

// Bearer takes the fixed token, which may do everything, unless that is empty, and the JWTs of the
// verifier, unless that is nil.
func Bearer(fixed string, verifier *Verifier) server.Authorizer {
	// Comparing digests keeps the token's length from showing in the time taken.
	want := sha256.Sum256([]byte(fixed))
	return func(r *http.Request) (server.Grant, error) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
			return server.Grant{}, core.Errorf(core.ErrUnauthenticated, `the request needs "Authorization: Bearer TOKEN"; the CLI takes the token from FERRYLOG_TOKEN`)
		}
		if got := sha256.Sum256([]byte(token)); subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			all := core.Scope{""}
			return server.Grant{Subject: Operator, Read: all, Write: all, Admin: all}, nil
		}
		if verifier == nil {
			return server.Grant{}, core.Errorf(core.ErrUnauthenticated, "the token is wrong")
		}
		return verifier.verify(r.Context(), token)
	}
}
