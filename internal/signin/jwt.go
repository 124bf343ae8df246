package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/server"
)

// JWT says which tokens are good. It has a Secret or a KeysURL.
type JWT struct {
	Secret           []byte
	KeysURL          string
	Issuer, Audience string
	// Claim names the object that has the "read", "write" and "admin" paths.
	Claim string
}

// minSecret is what RFC 7518 asks of a key for HS256.
const minSecret = 32

func (j *JWT) check() error {
	switch {
	case (len(j.Secret) == 0) == (j.KeysURL == ""):
		return core.Errorf(core.ErrInvalid, "JWTs need either a shared secret or a JWKS URL")
	case j.KeysURL == "" && len(j.Secret) < minSecret:
		return core.Errorf(core.ErrInvalid, "the JWT secret needs at least %d bytes; openssl rand -hex 32 makes one", minSecret)
	case j.Issuer == "" || j.Audience == "":
		return core.Errorf(core.ErrInvalid, "with a JWKS URL, name the issuer and the audience, or tokens for other services would pass")
	}
	return nil
}

// Sign makes a token with the shared secret.
func (j *JWT) Sign(grant server.Grant) (string, error) {
	if err := cmp.Or(j.check(), grant.Read.Check(), grant.Write.Check(), grant.Admin.Check()); err != nil {
		return "", err
	}
	if grant.Subject == Operator {
		return "", core.Errorf(core.ErrInvalid, "the subject %q is kept for the fixed token: choose another", Operator)
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
		"iss": j.Issuer, "aud": j.Audience, "sub": grant.Subject, "exp": grant.Expires.Unix(),
		j.Claim: map[string]core.Scope{"read": grant.Read.Normal(), "write": grant.Write.Normal(), "admin": grant.Admin.Normal()},
	}).SignedString(j.Secret)
}

// Verifier checks JWTs.
type Verifier struct {
	settings JWT
	parser   *jwt.Parser
	keys     func(context.Context) jwt.Keyfunc
	// keysFailedAt is when the keys last could not be fetched, in Unix seconds.
	keysFailedAt atomic.Int64
}

const (
	// keysPause is the least time between the fetches that unknown key ids bring about.
	keysPause = 10 * time.Second
	// clockSkew is for a token that is used the moment it is made. It never delays an expiry.
	clockSkew = 30 * time.Second
)

// NewVerifier fetches the keys, if there is a URL, and keeps them fresh until ctx ends.
func NewVerifier(ctx context.Context, settings JWT) (*Verifier, error) {
	if err := settings.check(); err != nil {
		return nil, err
	}
	v := &Verifier{settings: settings, keys: func(context.Context) jwt.Keyfunc {
		return func(*jwt.Token) (any, error) { return settings.Secret, nil }
	}}
	methods := []string{"HS256", "HS384", "HS512"}
	if settings.KeysURL != "" {
		methods = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
		if err := v.fetchKeys(ctx); err != nil {
			return nil, err
		}
	}
	v.parser = jwt.NewParser(jwt.WithValidMethods(methods), jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew),
		jwt.WithIssuer(settings.Issuer), jwt.WithAudience(settings.Audience))
	return v, nil
}

func (v *Verifier) fetchKeys(ctx context.Context) error {
	address, err := url.Parse(v.settings.KeysURL)
	if err != nil || address.Scheme != "https" && address.Hostname() != "localhost" && !net.ParseIP(address.Hostname()).IsLoopback() {
		return core.Errorf(core.ErrInvalid, "the JWKS URL must be https://, unless it is on this machine")
	}
	keys, err := keyfunc.NewDefaultOverrideCtx(ctx, []string{v.settings.KeysURL}, keyfunc.Override{
		NoErrorReturnFirstHTTPReq: new(false),
		HTTPTimeout:               keysPause,
		RefreshInterval:           15 * time.Minute,
		RefreshUnknownKID:         rate.NewLimiter(rate.Every(keysPause), 1),
		RateLimitWaitMax:          keysPause / 2,
		RefreshErrorHandlerFunc: func(string) func(context.Context, error) {
			return func(_ context.Context, err error) {
				v.keysFailedAt.Store(time.Now().Unix())
				slog.Error("the JWT keys could not be fetched", "error", err.Error())
			}
		},
	})
	if err != nil {
		return core.Errorf(core.ErrUnavailable, "the JWT keys could not be fetched: %w", err)
	}
	v.keys = keys.KeyfuncCtx
	return nil
}

// faults are what a client is told. The library's full messages can quote parts of the token.
var faults = []error{
	jwt.ErrTokenExpired, jwt.ErrTokenNotValidYet, jwt.ErrTokenInvalidIssuer, jwt.ErrTokenInvalidAudience,
	jwt.ErrTokenRequiredClaimMissing, jwt.ErrTokenSignatureInvalid, jwt.ErrTokenUnverifiable,
}

func (v *Verifier) verify(ctx context.Context, token string) (server.Grant, error) {
	claims := jwt.MapClaims{}
	_, err := v.parser.ParseWithClaims(token, claims, v.keys(ctx))
	if err == nil {
		if expires, _ := claims.GetExpirationTime(); time.Now().Before(expires.Time) {
			return grantOf(claims, v.settings.Claim)
		}
		err = jwt.ErrTokenExpired
	}
	if errors.Is(err, jwt.ErrTokenUnverifiable) && time.Since(time.Unix(v.keysFailedAt.Load(), 0)) < 2*keysPause {
		return server.Grant{}, errors.New("the token's key is unknown, and the keys cannot be fetched")
	}
	for _, fault := range faults {
		if errors.Is(err, fault) {
			return server.Grant{}, core.Errorf(core.ErrUnauthenticated, "the JWT is refused: %v", fault)
		}
	}
	return server.Grant{}, core.Errorf(core.ErrUnauthenticated, "the token is wrong")
}

func grantOf(claims jwt.MapClaims, claim string) (grant server.Grant, err error) {
	grant.Subject, _ = claims.GetSubject()
	if grant.Subject == "" || grant.Subject == Operator {
		return grant, core.Errorf(core.ErrUnauthenticated, `the JWT needs a "sub" claim, other than %q`, Operator)
	}
	expires, _ := claims.GetExpirationTime()
	grant.Expires = expires.Time
	rights, ok := claims[claim].(map[string]any)
	if !ok {
		return grant, core.Errorf(core.ErrForbidden, `the JWT has no %q claim with "read", "write" or "admin" paths`, claim)
	}
	for right, scope := range map[string]*core.Scope{"read": &grant.Read, "write": &grant.Write, "admin": &grant.Admin} {
		if *scope, err = scopeOf(rights[right]); err != nil {
			return grant, core.Errorf(core.ErrForbidden, "the JWT's %s.%s: %v", claim, right, err)
		}
	}
	return grant, nil
}

// scopeOf takes strings only: a null that became the empty path would grant everything.
func scopeOf(claim any) (scope core.Scope, err error) {
	paths, ok := claim.([]any)
	if !ok && claim != nil {
		return nil, errors.New("it is not an array of paths")
	}
	for _, item := range paths {
		path, ok := item.(string)
		if !ok {
			return nil, fmt.Errorf("%v is not a path", item)
		}
		scope = append(scope, path)
	}
	return scope, scope.Check()
}

// IsJWT says whether a token has the form of a JWT, whoever signed it.
func IsJWT(token string) bool {
	_, _, err := jwt.NewParser().ParseUnverified(token, jwt.MapClaims{})
	return err == nil
}
