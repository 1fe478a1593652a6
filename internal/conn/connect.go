package conn

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Connect returns a client that has reached the cluster and logged in.
func (t *Target) Connect(ctx context.Context) (*kgo.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	client, err := kgo.NewClient(t.Options()...)
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

// Explain words a failure that a connected client met.
func (t *Target) Explain(err error) string { return err.Error() }

func splitList(list string) []string { return strings.Split(list, ",") }
