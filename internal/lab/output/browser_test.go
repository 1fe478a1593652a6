package output

import (
	"encoding/json"
	"flag"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report/reporttest"
)

var screenshots = flag.String("screenshots", "", "a folder to save a picture of each page in")

// seen is what testdata/probe.html found in the page as drawn.
type seen struct {
	Heading                 string
	Findings                []string
	Lines, Evictions, Cells int
	Active, DeadLinks       int
	Background              string
	Overflows               []int
}

const (
	light   = "rgb(244, 245, 247)"
	dark    = "rgb(15, 19, 25)"
	stalled = "orders-3 on 10.0.0.7 has stopped consuming"
)

func TestHTMLInChromium(t *testing.T) {
	t.Parallel()
	markup := `"><img src=/stray onerror=alert(1)><script src=/stray></script>` + strings.Repeat("订单w", 60)
	hostile := reporttest.Blocked(markup)
	hostile.Members[3].ClientID, hostile.Partitions[0].Topic, hostile.Findings[0].Summary = markup, markup, markup
	// Without its policy, only escaping stands between a name and the browser.
	unguarded := regexp.MustCompile(`<meta http-equiv[^>]*>`).ReplaceAllString(rendered(t, render.HTML, reporttest.Of(hostile)), "")

	for name, c := range map[string]struct {
		page string
		want seen
	}{
		"one": {rendered(t, render.HTML, reporttest.Of(reporttest.Blocked("order_group"))),
			seen{Heading: "order_group", Findings: []string{stalled}, Lines: 8, Evictions: 3, Cells: 32, Background: light}},
		"many": {rendered(t, render.HTML, reporttest.Fleet(200, 24)),
			seen{Heading: "200 consumer groups", Findings: []string{stalled, stalled, stalled}, Lines: 24, Evictions: 9, Cells: 96, Background: dark}},
		"markup": {unguarded,
			seen{Heading: markup, Findings: []string{markup}, Lines: 8, Evictions: 3, Cells: 32, Background: light}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, browse(t, name, c.page, c.want.Background == dark), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func browse(t *testing.T, name, page string, preferDark bool) seen {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			http.ServeFile(w, r, filepath.Join("testdata", "probe.html"))
		case "/report":
			_, _ = io.WriteString(w, page)
		case "/favicon.ico": // the probe's
		default:
			t.Errorf("the page asked for %s", r.URL)
		}
	}))
	defer server.Close()

	var scheme []string
	if preferDark {
		scheme = []string{"--blink-settings=preferredColorScheme=0"}
	}
	dom := chromium(t, name, server.URL, scheme...)

	match := regexp.MustCompile(`<pre id="seen"[^>]*>(.+)</pre>`).FindStringSubmatch(dom)
	if match == nil {
		t.Fatalf("the probe wrote nothing:\n%s", dom)
	}
	var got seen
	lab.Must(t, json.Unmarshal([]byte(html.UnescapeString(match[1])), &got))
	return got
}

// chromium opens a page, and gives its document as drawn.
func chromium(t *testing.T, name, url string, args ...string) string {
	args = append(args, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir="+t.TempDir(), "--window-size=1280,1600", "--dump-dom")
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root otherwise
	}
	if *screenshots != "" {
		args = append(args, "--screenshot="+filepath.Join(*screenshots, name+".png"))
	}
	return lab.MustRun(t, exec.Command("chromium", append(args, url)...))
}
