// Package server puts a store on HTTP: appends, reads, subscriptions, chunks, sync and erasure,
// each behind the app's own sign-in. docs/http.md describes the routes.
package server

import (
	"cmp"
	"compress/gzip"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/rs/cors"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/httpapi"
)

// Options are the optional settings of a Handler. A field that is left zero gets its default.
type Options struct {
	// Validate, if set, sees each append and each synced batch before it lands. Imports do not go
	// through it, so they then need an admin.
	Validate Validator
	// AllowOrigins are the origins, such as "https://app.example", whose pages may call the handler,
	// with cookies and with any header. There are no wildcards.
	AllowOrigins []string

	// MaxSubscriptions bounds the subscriptions and sync requests of all subjects. Default: 10,000.
	MaxSubscriptions int
	// MaxSubscriptionsPerSubject is one subject's share of them. Default: 256.
	MaxSubscriptionsPerSubject int
	// MaxRequestsPerSubject bounds a subject's other requests in progress. Default: 256.
	MaxRequestsPerSubject int
	// RequestsPerSecond bounds each subject's rate, in bursts of twice as many. Default: no bound.
	RequestsPerSecond float64
	// MaxBodyMemory bounds the bytes of request bodies that are held at once, beyond the first
	// 256 KiB of each. One subject gets half. Default: 512 MiB.
	MaxBodyMemory int64
	// StallTimeout is how long a client may stall in sending a body or taking a response.
	// Default: 30 seconds.
	StallTimeout time.Duration
	// PurgeDelay is the time from an erasure to the start of the purge that clears it from the
	// storage engine's files. Default: one minute.
	PurgeDelay time.Duration
	// SyncPageBytes is about how much of the log one sync response carries. Default: 2 MiB.
	SyncPageBytes int

	// Logger gets the details of failures, which clients do not. Default: slog.Default().
	Logger *slog.Logger
	// Observe, if set, is called after each request, for logs and metrics.
	Observe func(Served)
}

// Served describes a finished request. It holds no credentials, stream ids or events.
type Served struct {
	// Route is one of the handler's paths, such as "/v1/append", or "" if none matched.
	Route string
	// Subject is "" if the request was not authorised.
	Subject string
	Status  int
	// Code is "" after success. A response that broke off half-way has a Code and the Status 200.
	Code              core.Code
	Duration          time.Duration
	BytesIn, BytesOut int64
}

// Handler serves one store under /v1/. Mount it elsewhere with http.StripPrefix.
type Handler struct {
	store     *core.Store
	authorize Authorizer
	options   Options
	limits    *limits
	purger    *purger
	crossSite *http.CrossOriginProtection
	withCORS  http.Handler
	compress  func(http.Handler) http.HandlerFunc
	// running ends at Close.
	running context.Context
	stop    context.CancelFunc
}

// New makes a Handler for a store, which stays the caller's to close.
func New(store *core.Store, authorize Authorizer, options *Options) (*Handler, error) {
	if store == nil || authorize == nil {
		return nil, core.Errorf(core.ErrInvalid, "a handler needs a store and an authoriser")
	}
	h := &Handler{store: store, authorize: authorize, crossSite: http.NewCrossOriginProtection()}
	if options != nil {
		h.options = *options
	}
	err := h.options.complete()
	if err == nil {
		err = h.allowOrigins(slices.Clone(h.options.AllowOrigins))
	}
	if err == nil {
		h.compress, err = gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed),
			gzhttp.ContentTypeFilter(gzhttp.CompressAllContentTypeFilter), gzhttp.AllowCompressedRequests(false))
	}
	if err != nil {
		return nil, err
	}
	h.limits = newLimits(&h.options)
	h.running, h.stop = context.WithCancel(context.Background())
	h.purger = startPurger(store, &h.options)
	return h, nil
}

func (o *Options) complete() error {
	if min(o.MaxSubscriptions, o.MaxSubscriptionsPerSubject, o.MaxRequestsPerSubject, o.SyncPageBytes) < 0 ||
		o.RequestsPerSecond < 0 || o.MaxBodyMemory < 0 || min(o.StallTimeout, o.PurgeDelay) < 0 {
		return core.Errorf(core.ErrInvalid, "a handler's limits cannot be negative")
	}
	o.MaxSubscriptions = cmp.Or(o.MaxSubscriptions, 10_000)
	o.MaxSubscriptionsPerSubject = cmp.Or(o.MaxSubscriptionsPerSubject, 256)
	o.MaxRequestsPerSubject = cmp.Or(o.MaxRequestsPerSubject, 256)
	o.MaxBodyMemory = cmp.Or(o.MaxBodyMemory, 2*core.MaxWholeChunk)
	o.StallTimeout = cmp.Or(o.StallTimeout, 30*time.Second)
	o.PurgeDelay = cmp.Or(o.PurgeDelay, time.Minute)
	o.SyncPageBytes = cmp.Or(o.SyncPageBytes, 2<<20)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	return nil
}

func (h *Handler) allowOrigins(origins []string) error {
	for _, origin := range origins {
		if h.crossSite.AddTrustedOrigin(origin) != nil || strings.Contains(origin, "*") || origin != strings.ToLower(origin) {
			return core.Errorf(core.ErrInvalid,
				`an origin is a scheme and a host in lower case, such as "https://app.example", with no path or wildcard; %q is not`, origin)
		}
	}
	h.withCORS = cors.New(cors.Options{
		AllowOriginFunc:  func(origin string) bool { return slices.Contains(origins, origin) },
		AllowedMethods:   []string{http.MethodGet, http.MethodPost},
		AllowedHeaders:   []string{"*"},
		ExposedHeaders:   []string{httpapi.ProtocolHeader, "Retry-After"},
		AllowCredentials: true,
		MaxAge:           int((2 * time.Hour).Seconds()),
	}).Handler(http.HandlerFunc(h.serve))
	return nil
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set(httpapi.ProtocolHeader, httpapi.Protocol)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	h.withCORS.ServeHTTP(w, r)
}

// Close ends subscriptions and other long requests, refuses new ones, and runs a purge that is due.
// Appends that have been read still get their answer. Call it before http.Server.Shutdown, which
// would otherwise wait for the subscriptions.
func (h *Handler) Close() error {
	h.stop()
	return h.purger.close()
}
