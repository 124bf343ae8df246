package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/server"
)

// monitor is a server's request log, metrics and health.
type monitor struct {
	store             *core.Store
	registry          *prometheus.Registry
	requests          *prometheus.CounterVec
	bytesIn, bytesOut *prometheus.CounterVec
	seconds           *prometheus.HistogramVec
}

func newMonitor(store *core.Store) *monitor {
	m := &monitor{store: store, registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m.requests = counter("ferrylog_requests_total", "Finished requests, by error code or ok.", "route", "code")
	m.bytesIn = counter("ferrylog_request_bytes_total", "Bytes of request bodies.", "route")
	m.bytesOut = counter("ferrylog_response_bytes_total", "Bytes of response bodies, after compression.", "route")
	m.seconds = add.NewHistogramVec(prometheus.HistogramOpts{
		Name: "ferrylog_request_seconds", Help: "Time that requests took, waits for events included.",
		Buckets: prometheus.ExponentialBuckets(0.00025, 4, 10),
	}, []string{"route"})
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "ferrylog_position", Help: "The highest position in the store."}, func() float64 {
		state, err := m.state()
		if err != nil {
			return math.NaN()
		}
		return float64(state.Last)
	})
	return m
}

func (m *monitor) state() (core.State, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	return m.store.State(ctx)
}

func (m *monitor) observe(served server.Served) {
	route, code := cmp.Or(served.Route, "unknown"), cmp.Or(string(served.Code), "ok")
	m.requests.WithLabelValues(route, code).Inc()
	m.bytesIn.WithLabelValues(route).Add(float64(served.BytesIn))
	m.bytesOut.WithLabelValues(route).Add(float64(served.BytesOut))
	m.seconds.WithLabelValues(route).Observe(served.Duration.Seconds())

	level := slog.LevelDebug
	if failed := served.Code != "" && served.Code != core.ErrCanceled; failed || audited[route] {
		level = slog.LevelInfo
	}
	slog.LogAttrs(context.Background(), level, "request",
		slog.String("route", route), slog.String("subject", served.Subject), slog.Int("status", served.Status), slog.String("code", code),
		slog.Float64("seconds", served.Duration.Seconds()), slog.Int64("bytesIn", served.BytesIn), slog.Int64("bytesOut", served.BytesOut))
}

// audited are the routes that are rare and weighty enough to be logged when they succeed.
var audited = map[string]bool{"/v1/erase": true, "/v1/import": true, "/v1/export": true, "/v1/backup": true}

func (m *monitor) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if _, err := m.state(); err != nil {
		slog.Error("the health check failed", "error", err.Error())
		http.Error(w, "the store does not answer", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

// metrics has a subject of its own, so that a scraper needs no token that can read or erase.
func (m *monitor) metrics(authorize server.Authorizer) http.Handler {
	page := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		grant, err := authorize(r)
		if err != nil || grant.Subject != metricsSubject && !grant.Admin.Covers("") {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "the metrics need an admin's token, or one for the subject "+metricsSubject, http.StatusUnauthorized)
			return
		}
		page.ServeHTTP(w, r)
	})
}

const metricsSubject = "ferrylog:metrics"
