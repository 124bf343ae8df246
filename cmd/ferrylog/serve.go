package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/internal/inspector"
	"github.com/ferrylog/ferrylog/server"
)

// env names the variable that stands in for a flag: FERRYLOG_TLS_CERT for --tls-cert.
func env(flag string) cli.ValueSourceChain {
	return cli.EnvVars("FERRYLOG_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_")))
}

func textSetting(name, value, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Value: value, Usage: usage, Sources: env(name)}
}

func limitSetting(name, standard, usage string) cli.Flag {
	return &cli.IntFlag{Name: name, Usage: usage, DefaultText: standard, Config: decimal, Sources: env(name)}
}

func timeSetting(name string, value time.Duration, usage string) cli.Flag {
	return &cli.DurationFlag{Name: name, Value: value, Usage: usage, Sources: env(name)}
}

func serveCommand() *cli.Command {
	return &cli.Command{
		Name: "serve", ArgsUsage: "[STORE]", Usage: "serve a store over HTTP, with an inspector page, creating the store if need be",
		Description: "Requests need a token: FERRYLOG_TOKEN, which may do everything, or a JWT that is signed with\n" +
			"FERRYLOG_JWT_SECRET or a key from --jwks-url. With none of these set, it makes a token and prints it.\n" +
			"FERRYLOG_STORE stands in for STORE.",
		Flags: append(jwtFlags(),
			textSetting("jwks-url", "", "take JWTs that are signed with a key from this `URL`"),
			textSetting("listen", "127.0.0.1:7070", "the `ADDRESS` to listen on"),
			&cli.StringSliceFlag{Name: "allow-origin", Usage: "let pages from this `ORIGIN` call the server", Sources: env("allow-origin")},
			textSetting("tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`"),
			textSetting("tls-key", "", "the PEM `FILE` with the certificate's key"),
			limitSetting("max-subscriptions", "10000", "at most `N` subscriptions and syncing replicas"),
			limitSetting("max-subscriptions-per-subject", "256 with JWTs", "at most `N` of them for one subject"),
			limitSetting("max-requests-per-subject", "256", "at most `N` other requests in progress for one subject"),
			limitSetting("requests-per-second", "no limit", "at most `N` requests a second for one subject"),
			limitSetting("max-body-mib", "512", "hold at most `N` MiB of large request bodies at once, half for one subject"),
			timeSetting("stall-timeout", 30*time.Second, "drop a client that stalls for this `TIME`"),
			timeSetting("purge-delay", time.Minute, "purge the store's files this `TIME` after an erasure"),
			timeSetting("shutdown-timeout", 20*time.Second, "at shutdown, give requests this `TIME` to finish"),
			textSetting("log-level", "info", "the `LEVEL`: debug (every request), info, warn or error"),
		),
		Action: runServe,
	}
}

func runServe(ctx context.Context, cmd *cli.Command) error {
	address := cmp.Or(cmd.Args().First(), os.Getenv("FERRYLOG_STORE"))
	if address == "" {
		return usage(cmd, "STORE is missing")
	}
	// The handler would take a zero for its default.
	if min(cmd.Duration("stall-timeout"), cmd.Duration("purge-delay")) <= 0 {
		return usage(cmd, "--stall-timeout and --purge-delay are more than zero, such as 1s")
	}
	var level slog.Level
	if level.UnmarshalText([]byte(cmd.String("log-level"))) != nil {
		return usage(cmd, "--log-level is debug, info, warn or error")
	}
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
	access, err := accessOf(ctx, cmd)
	if err != nil {
		return err
	}
	secure, err := tlsOf(cmd)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", cmd.String("listen"))
	if err != nil {
		return err
	}
	defer listener.Close()
	served, err := openLocal(ctx, address, mayCreate)
	if err != nil {
		return err
	}
	return errors.Join(serveStore(ctx, cmd, served, access, listener, secure), served.Close())
}

func tlsOf(cmd *cli.Command) (*tls.Config, error) {
	certFile, keyFile := cmd.String("tls-cert"), cmd.String("tls-key")
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, usage(cmd, "--tls-cert and --tls-key go together")
	}
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, err
}

func handlerOptions(cmd *cli.Command, access access) *server.Options {
	options := &server.Options{
		AllowOrigins:               strings.Fields(strings.ReplaceAll(strings.Join(cmd.StringSlice("allow-origin"), " "), ",", " ")),
		MaxSubscriptions:           cmd.Int("max-subscriptions"),
		MaxSubscriptionsPerSubject: cmd.Int("max-subscriptions-per-subject"),
		MaxRequestsPerSubject:      cmd.Int("max-requests-per-subject"),
		RequestsPerSecond:          float64(cmd.Int("requests-per-second")),
		MaxBodyMemory:              int64(cmd.Int("max-body-mib")) << 20,
		StallTimeout:               cmd.Duration("stall-timeout"),
		PurgeDelay:                 cmd.Duration("purge-delay"),
	}
	if access.oneSubject {
		options.MaxSubscriptionsPerSubject = cmp.Or(options.MaxSubscriptionsPerSubject, 1<<31-1)
	}
	return options
}

func serveStore(ctx context.Context, cmd *cli.Command, served *core.Store, access access, listener net.Listener, secure *tls.Config) error {
	state, err := served.State(ctx)
	if err != nil {
		return err
	}
	if state.Replica {
		return core.Errorf(core.ErrInvalid, "this store is a replica: serve the store that it follows")
	}
	monitor := newMonitor(served)
	options := handlerOptions(cmd, access)
	options.Observe = monitor.observe
	handler, err := server.New(served, access.authorize, options)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/v1/", handler)
	mux.Handle("/healthz", http.HandlerFunc(monitor.serveHealth))
	mux.Handle("/metrics", monitor.metrics(access.authorize))
	mux.Handle("/", inspector.Handler())
	web := &http.Server{
		Handler: mux, TLSConfig: secure, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		// The handler puts deadlines of its own in place of these two.
		ReadTimeout: time.Minute, WriteTimeout: time.Minute,
		ReadHeaderTimeout: min(10*time.Second, cmp.Or(options.StallTimeout, time.Minute)), IdleTimeout: 2 * time.Minute,
	}
	announce(listener, secure != nil, access.madeToken, state.StoreID)
	ended := make(chan error, 1)
	go func() {
		if secure != nil {
			ended <- web.ServeTLS(listener, "", "")
		} else {
			ended <- web.Serve(listener)
		}
	}()
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	slog.Info("shutting down")
	return errors.Join(err, shutDown(web, handler, cmd.Duration("shutdown-timeout")))
}

func announce(listener net.Listener, secure bool, madeToken, storeID string) {
	url := "http://" + listener.Addr().String()
	if secure {
		url = "https://" + listener.Addr().String()
	} else if address, ok := listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() {
		slog.Warn("tokens and events travel unencrypted: use --tls-cert, or a proxy that adds TLS")
	}
	slog.Info("serving", "address", url, "storeId", storeID)
	fmt.Println("listening on", url)
	if madeToken != "" {
		fmt.Printf("token: %s\ninspector: %s/#token=%[1]s\n", madeToken, url)
	}
}

func shutDown(web *http.Server, handler *server.Handler, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	closed := make(chan error, 1)
	go func() { closed <- handler.Close() }()
	if web.Shutdown(ctx) != nil {
		slog.Warn("requests were still running at the shutdown timeout, and were cut off")
		_ = web.Close()
	}
	return <-closed
}
