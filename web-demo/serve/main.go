// Command serve runs the demo: a Ferrylog server on Pebble, and the page that uses it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/pebblestore"
)

func main() {
	storeDir := flag.String("store", ".demo-store", "the directory of the server's store")
	pageDir := flag.String("page", "web-demo/dist", "the directory of the built page")
	port := flag.Uint("port", 8420, "the port to use if it is free")
	flag.Parse()
	if err := run(*storeDir, *pageDir, *port); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(storeDir, pageDir string, port uint) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	if _, err := os.Stat(filepath.Join(pageDir, "index.html")); err != nil {
		return fmt.Errorf("the page has not been built, which `make demo` does: %w", err)
	}
	store, err := pebblestore.Open(storeDir, nil)
	if errors.Is(err, core.ErrBlocked) {
		return fmt.Errorf("a demo is already running on %s: use that one, stop it, or pass another -store", storeDir)
	} else if err != nil {
		return err
	}
	defer store.Close()
	if err := seed(ctx, store); err != nil {
		return err
	}
	events, err := newEventServer(store)
	if err != nil {
		return err
	}
	defer events.Close()

	listener, err := listen(port)
	if err != nil {
		return err
	}
	site := &http.Server{Handler: newSite(os.DirFS(pageDir), events), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { site.Close() })
	fmt.Printf("The Ferrylog demo is at http://%s\n", listener.Addr())
	if err := site.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// listen prefers one port, because the browser keeps separate databases for each.
func listen(port uint) (net.Listener, error) {
	if listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
		return listener, nil
	}
	return net.Listen("tcp", "127.0.0.1:0")
}
