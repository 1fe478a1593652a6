package output

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var readFor = flag.Duration("readers", 0, "how long TestReadersDelayNoSample has pages read, after a third of that without; 0 skips it")

// read asks for pages of every kind, each as soon as the one before has come, and counts them.
func read(t *testing.T, client *http.Client, address string, until time.Time, pages *atomic.Int64) {
	for time.Now().Before(until) {
		group := "/groups/" + groupName(rand.N(fleetGroups))
		paths := []string{"/", "/?format=json", group, group, group + "?format=json", group + "?format=text", group + "?format=snapshot"}
		response, err := client.Get("http://" + address + paths[rand.N(len(paths))])
		if err != nil {
			t.Error(err)
			return
		}
		_, err = io.Copy(io.Discard, response.Body)
		if response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s, %v", response.Request.URL, response.Status, err)
			return
		}
		pages.Add(1)
	}
}

func TestReadersDelayNoSample(t *testing.T) {
	if *readFor == 0 {
		t.Skip("give -readers a duration, such as 3m")
	}
	f := startFleet(t)
	var mu sync.Mutex
	var starts []time.Time
	f.onSample(func() {
		mu.Lock()
		defer mu.Unlock()
		starts = append(starts, time.Now())
	})
	w := startWatch(t, f.cluster.ListenAddrs()[0], "--all", "--pages", "--window", "30s")

	// run gives the times from the start of one sample to that of the next, in order of length, and the resident memory after each.
	run := func(span time.Duration, readers int) (periods []time.Duration, resident []float64) {
		var pages atomic.Int64
		var reading sync.WaitGroup
		began, client := time.Now(), &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: readers}}
		for range readers {
			reading.Go(func() { read(t, client, w.address, began.Add(span), &pages) })
		}
		for ticks := time.Tick(commitEvery); time.Since(began) < span; <-ticks {
			f.step(t)
			resident = append(resident, valueOf(t, w.metrics(), "process_resident_memory_bytes")/1e6)
		}
		reading.Wait()
		mu.Lock()
		defer mu.Unlock()
		for i := 1; i < len(starts); i++ {
			if starts[i-1].After(began) {
				periods = append(periods, starts[i].Sub(starts[i-1]).Round(time.Millisecond))
			}
		}
		slices.Sort(periods)
		t.Logf("%d readers, %.0f pages a second: a sample every %s, and %s at most; MB resident: %s", readers,
			float64(pages.Load())/span.Seconds(), periods[len(periods)/2], periods[len(periods)-1], fmt.Sprintf("%.0f", resident))
		return periods, resident
	}
	alone, _ := run(*readFor/3, 0)
	loaded, resident := run(*readFor, 50)

	// The readers, the cluster and the watch share this machine's cores.
	if slices.Max(loaded) > slices.Max(alone)+time.Second {
		t.Error("a sample came more than a second late")
	}
	if third := len(resident) / 3; median(resident[2*third:]) > 1.1*median(resident[:third]) {
		t.Error("memory grew by more than a tenth")
	}
}
