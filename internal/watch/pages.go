package watch

import (
	"bytes"
	"cmp"
	"errors"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

// Pages makes a watch serve its reports, which name hosts and clients.
type Pages struct {
	// Cluster is the name that the cluster was picked by, if any.
	Cluster string
	// Snapshot gives the evidence on one group.
	Snapshot func(group string) ([]byte, error)
}

// turnEvery is too short for one reader to notice, and long enough that many take little from a sample.
const turnEvery = 100 * time.Millisecond

// snapshotFormat is the evidence behind a group's report, and no format of a report.
const snapshotFormat render.Format = "snapshot"

var contentTypes = map[render.Format]string{
	render.HTML: "text/html; charset=utf-8", render.JSON: "application/json", snapshotFormat: "application/json",
	render.Markdown: "text/markdown; charset=utf-8", render.Text: "text/plain; charset=utf-8",
}

var errNoSample = errors.New("the first sample is still being taken")

// A site answers requests for pages from a watcher's latest state.
type site struct {
	*Pages
	watcher *Watcher
	// fleets has a shelf for each format. All groups share one for reports, and one for snapshots.
	fleets            map[render.Format]*shelf
	groups, snapshots shelf
}

// A shelf makes one page at a time and keeps the last until the next sample. So however
// many read at once, they take few cores from the sampling, and share a large page's memory.
type shelf struct {
	sync.Mutex
	sample int
	key    string
	body   []byte
}

func (s *shelf) get(w *Watcher, key string, build func(*State) ([]byte, error)) ([]byte, error) {
	s.Lock()
	defer s.Unlock()
	state := w.State()
	if state.Latest == nil {
		return nil, errNoSample
	}
	if s.sample != state.samples || s.key != key {
		body, err := build(state)
		if err != nil {
			return nil, err
		}
		s.sample, s.key, s.body = state.samples, key, body
	}
	return s.body, nil
}

func (w *Watcher) addPages(mux *http.ServeMux) {
	s := &site{Pages: w.options.Pages, watcher: w, fleets: map[render.Format]*shelf{render.HTML: {}, render.JSON: {}, render.Markdown: {}, render.Text: {}}}
	turns := time.Tick(turnEvery)
	mux.HandleFunc("GET /{$}", w.afterSample(turns, s.fleet))
	mux.HandleFunc("GET /groups/{name...}", w.afterSample(turns, s.group))
}

// afterSample leaves the processor to a sample that is under way. That may take long
// if the cluster does not answer, so meanwhile one request goes ahead at each turn.
func (w *Watcher) afterSample(turns <-chan time.Time, serve http.HandlerFunc) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		if sampled := w.sampled.Load(); sampled != nil {
			select {
			case <-*sampled:
			case <-turns:
			case <-r.Context().Done():
				return
			}
		}
		serve(out, r)
	}
}

func formatOf(r *http.Request) render.Format {
	return cmp.Or(render.Format(strings.ToLower(r.URL.Query().Get("format"))), render.HTML)
}

func (s *site) fleet(w http.ResponseWriter, r *http.Request) {
	format := formatOf(r)
	if s.fleets[format] == nil {
		http.Error(w, "format must be html, json, markdown or text; a group's page also has snapshot", http.StatusBadRequest)
		return
	}
	body, err := s.fleets[format].get(s.watcher, "", func(state *State) ([]byte, error) {
		return s.write(format, state, *state.Latest, render.Site{Root: "./", Fleet: true})
	})
	answer(w, format, body, err)
}

func (s *site) group(w http.ResponseWriter, r *http.Request) {
	name, format := cmp.Or(r.PathValue("name"), r.URL.Query().Get("name")), formatOf(r)
	var body []byte
	var err error
	switch {
	case contentTypes[format] == "":
		http.Error(w, "format must be html, json, markdown, text or snapshot", http.StatusBadRequest)
		return
	case format == snapshotFormat:
		if body, err = s.snapshots.get(s.watcher, name, func(*State) ([]byte, error) { return s.Snapshot(name) }); err == nil {
			w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name + ".json"}))
		}
	default:
		// A name may have slashes that its reader did not escape.
		root := strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1)
		body, err = s.groups.get(s.watcher, string(format)+root+" "+name, func(state *State) ([]byte, error) {
			one, found := reportOn(state, name)
			if !found {
				return nil, errNoGroup
			}
			return s.write(format, state, one, render.Site{Root: root})
		})
	}
	answer(w, format, body, err)
}

// reportOn cuts the latest report down to one group.
func reportOn(state *State, name string) (one report.Report, found bool) {
	isIt := func(g report.Group) bool { return *g.Name == name }
	i := slices.IndexFunc(state.Latest.Groups, isIt)
	if i < 0 {
		return one, false
	}
	one = *state.Latest
	one.Groups, one.Verdict, one.Notes, one.GroupsMayBeHidden = one.Groups[i:i+1], one.Groups[i].Verdict, nil, false
	one.SharedCauses = slices.DeleteFunc(slices.Clone(one.SharedCauses), func(c report.SharedCause) bool { return !slices.Contains(c.Groups, name) })

	// Whoever follows an alert's link must find its cause, also if that comes and goes.
	for _, f := range state.Settled.Groups[slices.IndexFunc(state.Settled.Groups, isIt)].Findings {
		if f.CausedBy == nil && f.Severity > report.Info && findingOf(&one.Groups[0], f.Fingerprint) == nil {
			one.Notes = append(one.Notes, "The latest sample does not show "+f.Rule+", which is still open as "+f.Severity.String()+": "+f.Summary+".")
		}
	}
	return one, true
}

// write renders a report. During an outage it is the last good one, which says so and passes no group.
func (s *site) write(format render.Format, state *State, r report.Report, at render.Site) ([]byte, error) {
	if r.Cluster = s.Cluster; state.Settled.Verdict == report.Error {
		outage := "This report is " + words.Duration(state.tried.Sub(state.Sampled)) + " out of date: " + state.Settled.Error + "."
		r.Verdict, r.Notes, r.Groups = r.Verdict.Worse(report.Inconclusive), append([]string{outage}, r.Notes...), slices.Clone(r.Groups)
		for i := range r.Groups {
			r.Groups[i].Verdict = r.Groups[i].Verdict.Worse(report.Inconclusive)
		}
	}
	var body bytes.Buffer
	err := render.Write(&body, format, &r, render.Options{Site: &at})
	return body.Bytes(), err
}

func answer(w http.ResponseWriter, format render.Format, body []byte, err error) {
	w.Header().Set("Cache-Control", "no-store")
	switch {
	case errors.Is(err, errNoGroup):
		http.Error(w, err.Error()+"; the first page lists those that are", http.StatusNotFound)
	case errors.Is(err, errNoSample):
		w.Header().Set("Retry-After", "1")
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", contentTypes[format])
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body) // it fails only if the reader has gone
	}
}
