package signin

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/server"
)

var shared = JWT{Secret: []byte(strings.Repeat("s", 32)), Issuer: "i", Audience: "a", Claim: "ferrylog"}

func present(authorize server.Authorizer, token string) (server.Grant, error) {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header.Set("Authorization", "Bearer "+token)
	return authorize(request)
}

func bearerOf(t *testing.T, fixed string, settings JWT) server.Authorizer {
	verifier, err := NewVerifier(t.Context(), settings)
	if err != nil {
		t.Fatal(err)
	}
	return Bearer(fixed, verifier)
}

// sign makes a good token, but for one claim, which nil removes.
func sign(method jwt.SigningMethod, key any, keyID, claim string, value any) string {
	claims := jwt.MapClaims{"iss": "i", "aud": "a", "sub": "ann", "exp": time.Now().Add(time.Hour).Unix(), "ferrylog": map[string]any{}}
	if claims[claim] = value; value == nil {
		delete(claims, claim)
	}
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = keyID
	signed, _ := token.SignedString(key)
	return signed
}

func TestASignedGrantComesBack(t *testing.T) {
	want := server.Grant{Subject: "ann", Read: core.Scope{""}, Write: core.Scope{"a", "b/c"}, Expires: time.Unix(time.Now().Unix()+60, 0)}
	token, _ := shared.Sign(want)
	if got, err := present(bearerOf(t, "", shared), token); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestBadTokensAreDenied(t *testing.T) {
	authorize := bearerOf(t, "fixed", shared)
	with := func(claim string, value any) string {
		return sign(jwt.SigningMethodHS256, shared.Secret, "", claim, value)
	}
	for _, good := range []string{"fixed", with("", nil)} {
		if _, err := present(authorize, good); err != nil {
			t.Fatal(err)
		}
	}
	for code, tokens := range map[core.Code][]string{
		core.ErrUnauthenticated: {
			"", "fixe", with("iss", "other"), with("iss", nil), with("aud", "other"), with("aud", nil), with("exp", nil), with("exp", 1),
			with("exp", time.Now().Unix()-1), with("nbf", time.Now().Add(time.Hour).Unix()), with("sub", nil), with("sub", Operator),
			sign(jwt.SigningMethodHS256, []byte("another secret"), "", "", nil), sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", "", nil),
		},
		core.ErrForbidden: {
			with("ferrylog", nil), with("ferrylog", map[string]any{"read": ""}), with("ferrylog", map[string]any{"read": []any{nil}}),
			with("ferrylog", map[string]any{"write": []any{"a/"}}),
		},
	} {
		for i, token := range tokens {
			if _, err := present(authorize, token); !errors.Is(err, code) {
				t.Errorf("token %d: got %v, want %s", i, err, code)
			}
		}
	}
	if _, err := present(bearerOf(t, "", shared), ""); !errors.Is(err, core.ErrUnauthenticated) {
		t.Errorf("no token, where there is no fixed one: %v", err)
	}
}

func TestKeysFromAURL(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	var keyID atomic.Value
	keyID.Store("first")
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q}]}`, keyID.Load(), base64.RawURLEncoding.EncodeToString(public))
	}))
	defer provider.Close()
	settings := JWT{KeysURL: provider.URL, Issuer: "i", Audience: "a", Claim: "ferrylog"}
	rotating, stranded := bearerOf(t, "", settings), bearerOf(t, "", settings)
	for _, id := range []string{"first", "second"} {
		keyID.Store(id)
		if _, err := present(rotating, sign(jwt.SigningMethodEdDSA, private, id, "", nil)); err != nil {
			t.Errorf("the %s key: %v", id, err)
		}
	}
	for _, token := range []string{sign(jwt.SigningMethodHS256, []byte(public), "second", "", nil), sign(jwt.SigningMethodEdDSA, private, "unknown", "", nil)} {
		if _, err := present(rotating, token); !errors.Is(err, core.ErrUnauthenticated) {
			t.Errorf("got %v", err)
		}
	}
	provider.Close()
	if _, err := present(stranded, sign(jwt.SigningMethodEdDSA, private, "second", "", nil)); err == nil || core.AsError(err).Code != core.ErrUnavailable {
		t.Errorf("a new key while the provider is down: %v", err)
	}
	if _, err := NewVerifier(t.Context(), settings); !errors.Is(err, core.ErrUnavailable) {
		t.Errorf("a start while the provider is down: %v", err)
	}
	for _, bad := range []JWT{{}, {Secret: []byte("short"), Issuer: "i", Audience: "a"}, {KeysURL: provider.URL, Issuer: "i"}} {
		if _, err := NewVerifier(t.Context(), bad); !errors.Is(err, core.ErrInvalid) {
			t.Errorf("%+v: %v", bad, err)
		}
	}
}
