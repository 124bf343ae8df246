package main

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/ferrylog/ferrylog/core"
	"github.com/ferrylog/ferrylog/pebblestore"
)

func main() {
	ctx := context.Background()
	store, err := pebblestore.Open("events", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	if _, err := store.Append(ctx, "cart/1", []core.NewEvent{{Type: "Added"}, {Type: "Paid"}}, nil); err != nil {
		log.Fatal(err)
	}
	var lines []string
	for event, err := range store.ReadAll(ctx, nil) {
		if err != nil {
			log.Fatal(err)
		}
		lines = append(lines, fmt.Sprint(event.Stream, " ", event.Version, " ", event.Type))
	}
	fmt.Println(strings.Join(lines, ", "))
}
