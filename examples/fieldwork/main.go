// Fieldwork is an example service. It mounts Ferrylog's handler behind its own cookie sign-in,
// keeps an SQL read model, and serves the React app in web/.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/ferrylog/ferrylog/app"
	"github.com/ferrylog/ferrylog/pgstore"
	"github.com/ferrylog/ferrylog/server"
)

//go:embed schema.sql
var schema string

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	address := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	page := flag.String("page", "examples/fieldwork/web/dist", "the directory of the built web app")
	person := flag.String("add", "", "add a person of this name, print their access code, and exit")
	team := flag.String("team", "north", "the team of the person to add")
	flag.Parse()
	url := os.Getenv("DATABASE_URL")
	if url == "" {
		return errors.New("set DATABASE_URL to a PostgreSQL database")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	db, err := openDatabase(ctx, url)
	if err != nil {
		return err
	}
	defer db.Close()
	if *person != "" {
		code, err := accounts{db}.add(ctx, *person, *team)
		if err == nil {
			fmt.Println(code)
		}
		return err
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())
	return serve(ctx, listener, db, *page)
}

func openDatabase(ctx context.Context, url string) (*pgxpool.Pool, error) {
	db, err := pgxpool.New(ctx, url)
	if err != nil {
		return nil, err
	}
	if _, err := db.Exec(ctx, schema); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// serve runs the service until ctx ends. The events are in a schema of their own in db's database.
func serve(ctx context.Context, listener net.Listener, db *pgxpool.Pool, page string) error {
	store, err := pgstore.Open(ctx, db.Config().ConnString(), nil)
	if err != nil {
		return err
	}
	defer store.Close()
	people := accounts{db}
	handler, err := server.New(store, people.authorize, &server.Options{Validate: validate})
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.Handle("/events/", http.StripPrefix("/events", handler))
	mux.HandleFunc("POST /session", people.signIn)
	mux.HandleFunc("DELETE /session", people.signOut)
	mux.Handle("/", http.FileServer(http.Dir(page)))
	web := &http.Server{Handler: http.NewCrossOriginProtection().Handler(mux), ReadHeaderTimeout: 10 * time.Second}

	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return web.Serve(listener) })
	group.Go(func() error { return app.Consume(running, store, jobsTable(db)) })
	<-running.Done()
	handler.Close() // Ends the long-polls, which Shutdown would wait for.
	stopped := web.Shutdown(context.Background())
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return stopped
}
