package watch

import (
	"io"
	"math"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/kdoctor/kdoctor/render"
	"github.com/kdoctor/kdoctor/report"
	"github.com/kdoctor/kdoctor/words"
)

const (
	// refreshEvery is how soon a new sample, or the age of an old one, is shown.
	refreshEvery = 250 * time.Millisecond
	// longestFilter is Kafka's limit for a topic's name, which few group names reach.
	longestFilter = 249
)

// Screen is a terminal for the live view.
type Screen struct {
	// Keys is nil if the terminal's keyboard is not ours to read.
	Keys          io.Reader
	Out           io.Writer
	Width, Height int
	Color         bool
	// Cluster is the name that the cluster was picked by, and Metrics where
	// metrics are served. Either may be empty.
	Cluster, Metrics string
	// Quit and Interrupt are called for the keys q and Ctrl-C. Ctrl-C sends no
	// signal while keys are read. Fail is called if the terminal cannot be used.
	Quit, Interrupt func()
	Fail            func(error)
}

// Show draws the live view on the terminal's alternate screen until stop is
// called, which gives the terminal back as it was. It draws apart from the
// sampling, so that keys work while a sample hangs.
func (w *Watcher) Show(s Screen) (stop func()) {
	// With a fixed colour profile the library runs no program to detect one.
	program := tea.NewProgram(&liveView{Screen: s, watcher: w}, tea.WithInput(s.Keys), tea.WithOutput(s.Out),
		tea.WithWindowSize(s.Width, s.Height), tea.WithColorProfile(colorprofile.ANSI), tea.WithoutSignalHandler())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if _, err := program.Run(); err != nil {
			s.Fail(err)
		}
	}()
	return func() {
		program.Quit()
		<-done
	}
}

// liveView is the Bubble Tea model. It turns keys into a [render.Place].
type liveView struct {
	Screen
	watcher *Watcher
	place   render.Place
	// drawn is what content was laid out from. Laying out ten thousand groups
	// is too much work to repeat while nothing changes.
	drawn   frame
	content string
}

type frame struct {
	state         *State
	status        render.Styled
	place         render.Place
	width, height int
}

type refresh struct{}

func (*liveView) Init() tea.Cmd {
	return tea.Tick(refreshEvery, func(time.Time) tea.Msg { return refresh{} })
}

func (v *liveView) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case refresh:
		return v, v.Init()
	case tea.WindowSizeMsg:
		v.Width, v.Height = msg.Width, msg.Height
	case tea.PasteMsg:
		v.typeText(msg.Content)
	case tea.KeyPressMsg:
		return v, v.press(msg)
	}
	return v, nil
}

// press acts on what the reader sees, which may be a sample behind the watcher.
func (v *liveView) press(key tea.KeyPressMsg) tea.Cmd {
	if v.place.Typing && v.editFilter(key) {
		return nil
	}
	if name := key.String(); v.place.Help && name != "q" && !strings.HasPrefix(name, "ctrl+") {
		v.place.Help = false
		return nil
	}
	const toTheEnd = math.MaxInt32 / 2
	view := v.view(v.drawn)
	move := func(rows int) { v.place = view.Move(rows, v.layout(), v.Height) }
	switch key.String() {
	case "up", "k":
		move(-1)
	case "down", "j":
		move(1)
	case "pgup", "ctrl+b":
		move(-v.Height / 2)
	case "pgdown", "ctrl+f", "space":
		move(v.Height / 2)
	case "home", "g":
		move(-toTheEnd)
	case "end", "G":
		move(toTheEnd)
	case "enter", "right", "l":
		v.place = view.Open()
	case "esc", "left", "h", "backspace":
		v.place = view.Back()
	case "/":
		v.place.Typing = view.HasList()
	case "?":
		v.place.Help = true
	case "q":
		v.Quit()
	case "ctrl+c":
		v.Interrupt()
	case "ctrl+z":
		return tea.Suspend
	case "ctrl+l":
		return tea.ClearScreen
	}
	return nil
}

// editFilter reports whether a key was one for the filter that is being typed.
func (v *liveView) editFilter(key tea.KeyPressMsg) bool {
	switch key.String() {
	case "enter":
		v.place.Typing = false
	case "backspace", "ctrl+h":
		letters := []rune(v.place.Filter)
		v.place.Filter = string(letters[:max(len(letters)-1, 0)])
	case "ctrl+u":
		v.place.Filter = ""
	case "left", "right":
	default:
		v.typeText(key.Text)
		return key.Text != ""
	}
	return true
}

func (v *liveView) typeText(text string) {
	if v.place.Typing {
		letters := []rune(v.place.Filter + strings.Trim(text, "\r\n"))
		v.place.Filter = string(letters[:min(len(letters), longestFilter)])
	}
}

func (v *liveView) layout() render.Options { return render.Options{Width: v.Width, Color: v.Color} }

func (v *liveView) View() tea.View {
	state := v.watcher.State()
	if next := (frame{state, v.status(state, time.Now()), v.place, v.Width, v.Height}); next != v.drawn {
		v.drawn, v.content = next, strings.Join(render.Live(v.view(next), v.layout(), v.Height), "\n")
	}
	return tea.View{Content: v.content, AltScreen: true}
}

func (v *liveView) view(f frame) render.View {
	view := render.View{Status: f.status, Waiting: f.state.Waiting, Report: f.state.Latest, Keys: v.Keys != nil, Place: f.place}
	if f.state.Latest != nil && f.state.Settled.Verdict == report.Error {
		view.Outage = f.state.Settled.Error
	}
	for _, e := range f.state.Recent {
		view.News = append(view.News, render.News{Time: e.Time, Group: e.Group, Text: e.text()})
	}
	return view
}

// status is the top line, which says how fresh the view is.
func (v *liveView) status(state *State, now time.Time) render.Styled {
	var facts []render.Styled
	if v.Cluster != "" {
		facts = append(facts, render.Bold(v.Cluster))
	}
	interval := v.watcher.options.Interval
	if state.Latest == nil || state.Latest.Time == nil {
		facts = append(facts, "taking the first sample")
	} else if age := max(now.Sub(state.Sampled), 0).Truncate(time.Second); age > 2*interval+time.Second {
		facts = append(facts, render.Caution("last sample "+words.Duration(age)+" ago"))
	} else {
		facts = append(facts, render.Plain(state.Latest.Time.UTC().Format(time.TimeOnly)+" UTC, every "+words.Duration(interval)))
	}
	if v.Metrics != "" {
		facts = append(facts, render.Plain(v.Metrics))
	}
	if v.Keys == nil {
		facts = append(facts, render.Faint("Ctrl-C ends"))
	}
	line := render.Bold("kdoctor watch")
	for _, fact := range facts {
		line += " " + render.Faint("·") + " " + fact
	}
	return line
}
