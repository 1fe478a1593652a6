package ordered_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdoctor/kdoctor/ordered"
)

// memberVariable, when set, makes the test binary a group member, so that members can be killed.
const memberVariable = "ORDERED_LAB_MEMBER"

// memberSpec is the value of memberVariable, as JSON.
type memberSpec struct {
	Brokers, Topic string
	Name           string
	// Ledger is the file that all members append to: "start" and "end" lines of the form
	// "EVENT MEMBER KEY SEQUENCE", and on a clean exit "exit MEMBER 0 INHERITED".
	Ledger         string
	KIP848         bool
	SessionTimeout time.Duration
}

func TestMain(m *testing.M) {
	spec, isMember := os.LookupEnv(memberVariable)
	if !isMember {
		os.Exit(m.Run())
	}
	if err := runMember(spec); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runMember(text string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var spec memberSpec
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		return err
	}
	// Appends are atomic, so the file's order is the true order across processes.
	ledger, err := os.OpenFile(spec.Ledger, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer ledger.Close()

	opts := []kgo.Opt{kgo.SeedBrokers(spec.Brokers)}
	if spec.KIP848 {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	if spec.SessionTimeout > 0 {
		opts = append(opts, kgo.SessionTimeout(spec.SessionTimeout))
	}
	consumer, err := ordered.New(ordered.Config{
		Group: spec.Topic, Topics: []string{spec.Topic},
		Handler: func(_ context.Context, r *kgo.Record) error {
			if _, err := fmt.Fprintf(ledger, "start %s %s %s\n", spec.Name, r.Key, r.Value); err != nil {
				return err
			}
			// A few slow records leave holes behind the ones that overtake them.
			work := rand.N(5 * time.Millisecond)
			if rand.N(100) == 0 {
				work *= 20
			}
			time.Sleep(work)
			_, err := fmt.Fprintf(ledger, "end %s %s %s\n", spec.Name, r.Key, r.Value)
			return err
		},
	}, opts...)
	if err != nil {
		return err
	}
	if err := consumer.Run(ctx); err != nil {
		return err
	}
	_, err = fmt.Fprintln(ledger, "exit", spec.Name, 0, consumer.Stats().Inherited)
	return err
}
