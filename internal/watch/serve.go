package watch

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
)

// A scraper that is slower than this is gone, and must not hold a connection.
const scrapeTimeout = time.Minute

// Listen opens the port for metrics. Group names and hosts are nobody else's
// business, so PORT and :PORT mean loopback; any other interface must be named.
func Listen(address string) (net.Listener, error) {
	withColon := address
	if !strings.Contains(address, ":") {
		withColon = ":" + address
	}
	host, port, err := net.SplitHostPort(withColon)
	if _, notPort := strconv.ParseUint(port, 10, 16); err != nil || notPort != nil {
		return nil, fmt.Errorf("%q is not an address to listen on; use PORT or HOST:PORT, such as 127.0.0.1:9464", address)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics (%w); give --listen another address", err)
	}
	return listener, nil
}

// missing lists the named groups that were not there when the cluster last answered.
func (w *Watcher) missing() []string {
	latest := w.State().Latest
	return slices.DeleteFunc(slices.Clone(w.options.Named), func(name string) bool {
		return latest == nil || slices.ContainsFunc(latest.Groups, func(g report.Group) bool { return *g.Name == name })
	})
}

// Serve answers for /metrics, /healthz and any pages from the latest state, until
// stop is called. No answer makes a request to Kafka.
func (w *Watcher) Serve(listener net.Listener) (stop func()) {
	registry, settled := prometheus.NewRegistry(), func() *report.Report { return w.State().Settled }
	registry.MustRegister(
		render.Metrics(settled),
		render.MissingGroups(w.missing),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collectors.NewGoCollector(),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	if w.options.Pages != nil {
		registry.MustRegister(render.Subjects(settled))
		w.addPages(mux)
	} else {
		mux.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	}

	server := &http.Server{Handler: mux, ReadTimeout: scrapeTimeout, WriteTimeout: scrapeTimeout}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = server.Serve(listener) // it retries what can be retried; a dead port shows as a failed scrape
	}()
	return func() {
		_ = server.Close()
		<-done
	}
}
