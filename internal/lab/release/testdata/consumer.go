// Consumer prints the first record of the topic orders.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/ordered"
)

func main() {
	ctx, stop := context.WithCancel(context.Background())
	consumer, err := ordered.New(ordered.Config{
		Group:  "shop",
		Topics: []string{"orders"},
		Handler: func(_ context.Context, record *kgo.Record) error {
			fmt.Println(string(record.Value))
			stop()
			return nil
		},
	}, kgo.SeedBrokers(os.Args[1]))
	if err == nil {
		err = consumer.Run(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
}
