package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/server"
)

const (
	cookieName  = "session"
	sessionLife = 14 * 24 * time.Hour
)

// accounts stands for the sign-in that your service already has. Only authorize concerns Ferrylog.
type accounts struct{ db *pgxpool.Pool }

// authorize lets a signed-in person read and write their team's jobs.
func (a accounts) authorize(r *http.Request) (server.Grant, error) {
	var name, team string
	err := a.db.QueryRow(r.Context(),
		`SELECT name, team FROM sessions JOIN people USING (name) WHERE token_hash = $1 AND expires > now()`,
		sessionOf(r)).Scan(&name, &team)
	if errors.Is(err, pgx.ErrNoRows) {
		return server.Grant{}, core.ErrUnauthenticated
	}
	if err != nil {
		return server.Grant{}, err // The client hears "unavailable", and keeps its work.
	}
	jobs := core.Scope{"jobs/" + team}
	// Subscriptions and long-polls are authorised again as they run. This bounds an export or an import.
	return server.Grant{Subject: name, Read: jobs, Write: jobs, Expires: time.Now().Add(5 * time.Minute)}, nil
}

// add returns the new person's access code.
func (a accounts) add(ctx context.Context, name, team string) (string, error) {
	code := rand.Text()
	_, err := a.db.Exec(ctx, `INSERT INTO people VALUES ($1, $2, $3)`, name, team, hash(code))
	return code, err
}

func (a accounts) signIn(w http.ResponseWriter, r *http.Request) {
	var name, team string
	token, expires := rand.Text(), time.Now().Add(sessionLife)
	err := a.db.QueryRow(r.Context(), `
		WITH person AS (SELECT name, team FROM people WHERE code_hash = $1),
		     session AS (INSERT INTO sessions SELECT $2, name, $3 FROM person)
		SELECT name, team FROM person`,
		hash(r.PostFormValue("code")), hash(token), expires).Scan(&name, &team)
	if errors.Is(err, pgx.ErrNoRows) {
		http.Error(w, "That access code is not known.", http.StatusUnauthorized)
		return
	}
	if err != nil {
		unavailable(w, err)
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: token, Path: "/", Expires: expires,
		HttpOnly: true, Secure: true, SameSite: http.SameSiteStrictMode,
	})
	_ = json.NewEncoder(w).Encode(map[string]string{"name": name, "team": team})
}

func (a accounts) signOut(w http.ResponseWriter, r *http.Request) {
	if _, err := a.db.Exec(r.Context(), `DELETE FROM sessions WHERE token_hash = $1`, sessionOf(r)); err != nil {
		unavailable(w, err)
	}
}

func sessionOf(r *http.Request) []byte {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return nil
	}
	return hash(cookie.Value)
}

// hash needs no salt and no stretching, because codes and tokens are random.
func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

func unavailable(w http.ResponseWriter, err error) {
	slog.Error("the database failed", "error", err)
	http.Error(w, "Try again later.", http.StatusServiceUnavailable)
}
