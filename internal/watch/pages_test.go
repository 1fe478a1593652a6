package watch_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kdoctor/kdoctor/internal/cli"
	"github.com/kdoctor/kdoctor/internal/watch"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

// get gives the status and the body, or 0 and the error.
func get(address string) (int, string) {
	response, err := http.Get(address)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func wantPage(t *testing.T, address string, status int, text string) (body string) {
	t.Helper()
	eventually(t, func() error {
		var got int
		if got, body = get(address); got != status || !strings.Contains(body, text) {
			return fmt.Errorf("%s is %d, want %d with %q:\n%s", address, got, status, text, body)
		}
		return nil
	})
	return body
}

// serving starts a watch that listens, and gives its address.
func (s shop) serving(t *testing.T, args ...string) string {
	free, err := watch.Listen("0")
	must(t, err)
	must(t, free.Close())
	c := s.watch(t, append(args, "--listen", free.Addr().String(), "--timeout", "1s")...)
	go func() { _, _ = io.Copy(io.Discard, c.output) }()
	root := "http://" + free.Addr().String()
	wantPage(t, root+"/metrics", 200, "kdoctor_up 1")
	return root
}

func TestWithoutPagesNoReportIsServed(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.commit(t, 500)
	root := s.serving(t, "--group", "billing")
	wantPage(t, root+"/healthz", 200, "ok")
	wantPage(t, root+"/groups/billing", 404, "")
	if metrics := wantPage(t, root+"/?format=json", 200, "kdoctor_group_findings"); strings.Contains(metrics, "orders") {
		t.Errorf("the metrics name a topic:\n%s", metrics)
	}
}

func TestPages(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.commit(t, 500)
	s.commitAs(t, "shipping", 10)
	s.commitAs(t, "console-consumer-1", 10)
	policy := filepath.Join(t.TempDir(), "policy.yaml")
	must(t, os.WriteFile(policy, []byte("groups: [{group: billing, owner: payments, runbook: 'https://wiki.example.com/billing'}]"), 0o600))
	root := s.serving(t, "--all", "--exclude", "console-*", "--pages", "--policy", policy)

	if fleet := wantPage(t, root+"/", 200, `href="groups/shipping"`); strings.Contains(fleet, "console") {
		t.Error("the fleet has an excluded group")
	}
	wantPage(t, root+"/metrics", 200, `kdoctor_group_cause_info{group="billing",page="/groups/billing",rule="lag/offset-ahead",severity="critical",subject="partition orders-0"} 1`)
	wantPage(t, root+"/groups/billing", 200, `<a href="https://wiki.example.com/billing"`)
	wantPage(t, root+"/groups/billing?format=text", 200, "CRITICAL lag/offset-ahead")
	wantPage(t, root+"/groups/billing?format=markdown", 200, "#### CRITICAL")
	must(t, reporttest.Validate([]byte(wantPage(t, root+"/groups/shipping?format=json", 200, `"verdict": "pass"`))))
	must(t, reporttest.Validate([]byte(wantPage(t, root+"/?format=json", 200, `"verdict": "fail"`))))
	wantPage(t, root+"/groups/billing?format=pdf", 400, "format must be")
	wantPage(t, root+"/?format=snapshot", 400, "a group's page")
	wantPage(t, root+"/groups/nobody", 404, "no such group")
	wantPage(t, root+"/groups/nobody?format=snapshot", 404, "no such group")

	saved := filepath.Join(t.TempDir(), "billing.json")
	must(t, os.WriteFile(saved, []byte(wantPage(t, root+"/groups/billing?format=snapshot", 200, "snapshot_version")), 0o600))
	var out strings.Builder
	env := cli.Environment{Stdout: &out, Stderr: t.Output(), Getenv: func(string) string { return "" }}
	if code := cli.Run(t.Context(), []string{"check", "--from", saved, "--policy", policy}, env); code != 1 || !strings.Contains(out.String(), "lag/offset-ahead") || strings.Contains(out.String(), "shipping") {
		t.Errorf("the snapshot gives exit code %d:\n%s", code, &out)
	}

	s.Close()
	wantPage(t, root+"/groups/shipping?format=text", 200, "out of date: cannot reach the cluster")
	wantPage(t, root+"/groups/shipping?format=json", 200, `"verdict": "inconclusive"`)
	wantPage(t, root+"/metrics", 200, `kdoctor_group_owner{group="billing",owner="payments",runbook="https://wiki.example.com/billing"} 1`)
	wantPage(t, root+"/healthz", 200, "ok")
}

// served has a watcher take one sample for each report, and serves its pages.
func served(t *testing.T, reports ...*report.Report) (root string) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w := watch.New(watch.Options{
		Hold: 1 << 60, Pages: &watch.Pages{}, Tell: func([]watch.Event) error { return nil },
		Examine: func(context.Context) (r *report.Report, _ error) {
			if len(reports) == 0 {
				cancel()
			} else {
				r, reports = reports[0], reports[1:]
			}
			return r, nil
		},
	})
	_, _ = w.Run(ctx)
	listener, err := watch.Listen("0")
	must(t, err)
	t.Cleanup(w.Serve(listener))
	return "http://" + listener.Addr().String()
}

func TestPagesBeforeTheFirstSample(t *testing.T) {
	root := served(t)
	wantPage(t, root+"/", 503, "first sample")
	wantPage(t, root+"/healthz", 200, "ok")
}

func TestPagesAreServedWhileASampleHangs(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	hanging, ended := make(chan struct{}), make(chan struct{})
	var w *watch.Watcher
	w = watch.New(watch.Options{Pages: &watch.Pages{}, Examine: func(ctx context.Context) (*report.Report, error) {
		if w.State().Latest != nil {
			close(hanging)
			<-ctx.Done()
		}
		return reporttest.Of(reporttest.Healthy("billing", 1, 1)), nil
	}})
	go func() {
		defer close(ended)
		_, _ = w.Run(ctx)
	}()
	listener, err := watch.Listen("0")
	must(t, err)
	defer w.Serve(listener)()
	<-hanging
	for _, path := range []string{"/", "/groups/billing", "/groups/billing?format=text"} {
		wantPage(t, "http://"+listener.Addr().String()+path, 200, "billing")
	}
	cancel()
	<-ended
}

func TestAPageTellsOfACauseThatComesAndGoes(t *testing.T) {
	root := served(t, reporttest.Of(reporttest.Blocked("billing")), reporttest.Of(reporttest.Healthy("billing", 8, 32)))
	wantPage(t, root+"/groups/billing", 200, "still open as critical: orders-3 on 10.0.0.7 has stopped consuming")
}

func TestEveryNameHasAPageAndStaysText(t *testing.T) {
	const markup = `"><script>alert(1)</script>`
	for _, name := range []string{markup, "a/b", "a//b/", "../metrics", ".", "..", "/", "a b+c", "50%", "a?format=json#x", "订单", "line\nbreak"} {
		g := reporttest.Blocked(name)
		g.Owner, g.Runbook = markup, "javascript:alert(1)"
		root, err := url.Parse(served(t, reporttest.Of(g)) + "/")
		must(t, err)
		follow := func(from *url.URL, pattern string) *url.URL {
			page := wantPage(t, from.String(), 200, "<html")
			if strings.Contains(page, "<script") || strings.Contains(page, `href="javascript`) {
				t.Errorf("%q: %s has markup", name, from)
			}
			to, err := from.Parse(html.UnescapeString(regexp.MustCompile(pattern).FindStringSubmatch(page)[1]))
			must(t, err)
			return to
		}
		page := follow(root, `<td><a href="([^"]*)"`)
		var got report.Report
		must(t, json.Unmarshal([]byte(wantPage(t, follow(page, `href="([^"]*)">json`).String(), 200, "")), &got))
		if back := follow(page, `href="([^"]*)">All groups`); *got.Groups[0].Name != name || back.String() != root.String() {
			t.Errorf("%q: its page is that of %q, and leads back to %s", name, *got.Groups[0].Name, back)
		}
	}
}
