package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/signin"
	"github.com/ferrylog/ferrylog/server"
)

// Secrets have no flags, since other users of a machine can see a command line.
const (
	tokenVariable  = "FERRYLOG_TOKEN"
	secretVariable = "FERRYLOG_JWT_SECRET"
)

func jwtFlags() []cli.Flag {
	return []cli.Flag{
		textSetting("jwt-secret-file", "", "read the shared secret from `FILE`, not from "+secretVariable),
		textSetting("jwt-issuer", "", "the `ISSUER` of JWTs (with a shared secret, by default: ferrylog)"),
		textSetting("jwt-audience", "", "the `AUDIENCE` of JWTs (with a shared secret, by default: ferrylog)"),
		textSetting("jwt-claim", "ferrylog", "the `CLAIM` that holds the read, write and admin paths"),
	}
}

func jwtSettingsOf(cmd *cli.Command) (settings signin.JWT, err error) {
	settings = signin.JWT{
		Secret: []byte(os.Getenv(secretVariable)), KeysURL: cmd.String("jwks-url"),
		Issuer: cmd.String("jwt-issuer"), Audience: cmd.String("jwt-audience"), Claim: cmd.String("jwt-claim"),
	}
	if file := cmd.String("jwt-secret-file"); file != "" {
		if settings.Secret, err = os.ReadFile(file); err == nil && len(bytes.TrimSpace(settings.Secret)) == 0 {
			err = core.Errorf(core.ErrInvalid, "%s holds no secret", file)
		}
	}
	if settings.Secret = bytes.TrimSpace(settings.Secret); len(settings.Secret) > 0 {
		settings.Issuer, settings.Audience = cmp.Or(settings.Issuer, "ferrylog"), cmp.Or(settings.Audience, "ferrylog")
	}
	return settings, err
}

// access is how a server signs requests in.
type access struct {
	authorize  server.Authorizer
	madeToken  string
	oneSubject bool
}

func accessOf(ctx context.Context, cmd *cli.Command) (a access, err error) {
	settings, err := jwtSettingsOf(cmd)
	if err != nil {
		return a, err
	}
	var verifier *signin.Verifier
	if a.oneSubject = len(settings.Secret) == 0 && settings.KeysURL+settings.Issuer+settings.Audience == ""; !a.oneSubject {
		if verifier, err = signin.NewVerifier(ctx, settings); err != nil {
			return a, err
		}
	}
	token := strings.TrimSpace(os.Getenv(tokenVariable))
	// The other commands keep their own token in the same variable.
	if signin.IsJWT(token) {
		return a, core.Errorf(core.ErrInvalid, "%s holds a JWT, which a server would take for the operator's token, with every right and no expiry: unset it", tokenVariable)
	}
	if token == "" && verifier == nil {
		a.madeToken = rand.Text()
	} else if token != "" && len(token) < 16 {
		slog.Warn(tokenVariable + " is short enough to be guessed")
	}
	a.authorize = signin.Bearer(cmp.Or(token, a.madeToken), verifier)
	return a, nil
}

func tokenCommand() *cli.Command {
	flags := []cli.Flag{&cli.DurationFlag{Name: "expires", Value: time.Hour, Usage: "the `TIME` that it is good for, such as 15m or 720h"}}
	for _, right := range []string{"read", "write", "admin"} {
		flags = append(flags,
			&cli.StringSliceFlag{Name: right, Usage: "grant " + right + " access under `PATH`"},
			&cli.BoolFlag{Name: right + "-all", Usage: "grant " + right + " access to every stream"})
	}
	return &cli.Command{
		Name: "token", ArgsUsage: "SUBJECT", Usage: "print a JWT for a server that has the same " + secretVariable,
		Flags: append(flags, jwtFlags()...), Action: runToken,
	}
}

func runToken(_ context.Context, cmd *cli.Command) error {
	settings, err := jwtSettingsOf(cmd)
	switch {
	case err != nil:
		return err
	case len(settings.Secret) == 0:
		return usage(cmd, "set %s, or give --jwt-secret-file", secretVariable)
	case cmd.Duration("expires") <= 0:
		return usage(cmd, "--expires is a time in the future, such as 15m")
	}
	grant := server.Grant{Subject: cmd.Args().First(), Expires: time.Now().Add(cmd.Duration("expires"))}
	for right, scope := range map[string]*core.Scope{"read": &grant.Read, "write": &grant.Write, "admin": &grant.Admin} {
		// The empty path covers everything, and a shell makes one out of a variable that is not set.
		if *scope = cmd.StringSlice(right); slices.Contains(*scope, "") {
			return usage(cmd, "--%s has an empty path; for every stream, say --%[1]s-all", right)
		}
		if cmd.Bool(right + "-all") {
			*scope = core.Scope{""}
		}
	}
	token, err := settings.Sign(grant)
	if err == nil {
		_, err = fmt.Println(token)
	}
	return err
}
