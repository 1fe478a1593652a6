//go:build unix

package watch_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/kdoctor/kdoctor/internal/cli"
)

// asKdoctor is the variable that makes the test binary behave as kdoctor.
const asKdoctor = "WATCH_TEST_AS_KDOCTOR"

func TestMain(m *testing.M) {
	if os.Getenv(asKdoctor) != "" {
		ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		os.Exit(cli.Run(ctx, os.Args[1:], cli.System()))
	}
	os.Exit(m.Run())
}

// A terminal is a real pseudo-terminal with kdoctor watch running in it. An
// emulator keeps the screen. Like some real terminals, it answers no query.
type terminal struct {
	*testing.T
	cmd         *exec.Cmd
	outer       *os.File
	modesBefore term.State

	mu      sync.Mutex
	screen  *vt.Emulator
	written []byte
}

// inTerminal runs a line of shell, in which "$@" is kdoctor watch on the shop.
func (s shop) inTerminal(t *testing.T, line string) *terminal {
	outer, tty, err := pty.Open()
	must(t, err)
	must(t, pty.Setsize(outer, &pty.Winsize{Cols: 100, Rows: 24}))
	modes, err := term.GetState(int(outer.Fd()))
	must(t, err)
	self, err := os.Executable()
	must(t, err)

	cmd := exec.Command("sh", "-c", line, "sh", self, "watch", "-b", s.Address(), "--only", "lag/offset-ahead", "--interval", "50ms", "--hold", "100ms")
	cmd.Env = []string{asKdoctor + "=1", "TERM=xterm-256color", "GORACE=atexit_sleep_ms=0", "PATH=" + os.Getenv("PATH")}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(t, cmd.Start())
	tm := &terminal{T: t, cmd: cmd, outer: outer, modesBefore: *modes, screen: vt.NewEmulator(100, 24)}
	go func() { _, _ = io.Copy(io.Discard, tm.screen) }()
	go func() { _, _ = io.Copy(tm, outer) }()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		tty.Close()
		outer.Close()
	})
	return tm
}

func (tm *terminal) Write(data []byte) (int, error) {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	tm.written = append(tm.written, data...)
	return tm.screen.Write(data)
}

func (tm *terminal) text() string {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	return fmt.Sprintf("%s\nalternate screen: %t, cursor hidden: %t", tm.screen, tm.screen.IsAltScreen(), tm.screen.CursorHidden())
}

// press types keys, and waits until the screen matches each pattern, or does
// not match one that starts with "!".
func (tm *terminal) press(keys string, patterns ...string) {
	tm.Helper()
	_, err := tm.outer.WriteString(keys)
	must(tm.T, err)
	eventually(tm.T, func() error {
		text := tm.text()
		for _, pattern := range patterns {
			if bare, unwanted := strings.CutPrefix(pattern, "!"); regexp.MustCompile("(?m)"+bare).MatchString(text) == unwanted {
				return fmt.Errorf("after the keys %q, want %s on the screen:\n%s", keys, pattern, text)
			}
		}
		return nil
	})
}

func (tm *terminal) resize(rows int) {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	tm.screen.Resize(100, rows)
	must(tm.T, pty.Setsize(tm.outer, &pty.Winsize{Cols: 100, Rows: uint16(rows)}))
}

func (tm *terminal) shows(patterns ...string) {
	tm.Helper()
	tm.press("", patterns...)
}

// ends presses keys, and wants an exit code and the terminal as it was before.
func (tm *terminal) ends(keys string, code int) {
	tm.Helper()
	tm.press(keys, "alternate screen: false, cursor hidden: false")
	if err := tm.cmd.Wait(); tm.cmd.ProcessState.ExitCode() != code {
		tm.Errorf("got %v, want exit code %d:\n%s", err, code, tm.text())
	}
	if modes, err := term.GetState(int(tm.outer.Fd())); err != nil || *modes != tm.modesBefore {
		tm.Errorf("the terminal's modes were not put back (%v)", err)
	}
	if query := regexp.MustCompile(`\x1b\]1[012];\?`).FindString(tm.output()); query != "" {
		tm.Errorf("the terminal was asked for a colour: %q", query)
	}
}

const up, down, end, enter, escape, backspace, ctrlC = "\x1b[A", "\x1b[B", "\x1b[F", "\r", "\x1b", "\x7f", "\x03"

func TestKeysInATerminal(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	for i := range 30 {
		s.commitAs(t, fmt.Sprintf("mail-%02d", i), 10)
	}
	s.commitAs(t, "shipping", 500)
	tm := s.inTerminal(t, `exec "$@" --all --fail-on info`)
	tm.shows(`^▸ shipping +FAIL +lag/offset-ahead`, `^  billing +PASS`, `1 to \d+ of 32 groups`, "alternate screen: true")

	tm.press(down+"j", `^▸ mail-00`, `^mail-00 +PASS`)
	tm.press(up, `^▸ billing`)
	tm.press(end, `^▸ mail-29`, `to 32 of 32 groups`, `!^  billing`)

	// The selection stays on its group when that rises to the top.
	s.commitAs(t, "mail-29", 500)
	tm.shows(`^▸ mail-29 +FAIL`, `1 to \d+ of 32 groups`)

	tm.press("?", `^KEY +DOES`, "member's host", "!VERDICT")
	tm.press("j", `^▸ mail-29`, "!DOES")

	// While a filter is typed, q is a letter.
	tm.press("/q", "No group matches /q")
	tm.press(backspace+"SHIP"+enter, `^▸ shipping`, "1 to 1 of 1 group matching /SHIP", "!mail-")
	tm.press(enter, `^shipping +FAIL`, "INFO +lag/offset-ahead", "full report", "!VERDICT")
	tm.press(enter, "--reset-offsets", `SOURCE +STATUS`)
	tm.resize(12)
	tm.shows("scroll", "INFO", "!SOURCE")
	tm.press(end, `SOURCE +STATUS`, "!--reset-offsets")
	tm.resize(24)
	tm.press(escape, "full report", "!SOURCE")
	tm.press(escape, "matching /SHIP")
	tm.press(escape, `^▸ shipping`, `^  mail-29`, "!matching")

	tm.resize(60)
	tm.shows(`^  mail-28`, `^▸ shipping`, "!of 32 groups")

	tm.press(enter, "full report")
	_, err := s.admin.DeleteGroup(t.Context(), "shipping")
	must(t, err)
	tm.shows("This group is gone")
	tm.press(escape, `^▸ mail-29`)
	tm.ends("q", 0)
}

func TestWaysToLeaveTheLiveView(t *testing.T) {
	t.Parallel()
	const gate = `exec "$@" --group billing --until-healthy --for 100ms`
	for name, leave := range map[string]func(shop, *terminal){
		"Ctrl-C":                        func(_ shop, tm *terminal) { tm.ends(ctrlC, 130) },
		"q, which must not pass a gate": func(_ shop, tm *terminal) { tm.ends("q", 130) },
		"SIGTERM": func(_ shop, tm *terminal) {
			must(tm.T, tm.cmd.Process.Signal(syscall.SIGTERM))
			tm.ends("", 130)
		},
		"the gate passes and its report stays": func(s shop, tm *terminal) {
			s.commit(tm.T, 10)
			tm.ends("", 0)
			tm.shows(`^billing +PASS`, "kdoctor: healthy for")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := openShop(t)
			s.commit(t, 500)
			tm := s.inTerminal(t, gate)
			tm.shows(`^Gate +billing: lag/offset-ahead`, `gives\s+up\s+in`, "q quit")
			leave(s, tm)
		})
	}
}

func TestLiveViewWithoutAKeyboard(t *testing.T) {
	t.Parallel()
	t.Run("standard input is not the terminal", func(t *testing.T) {
		tm := openShop(t).inTerminal(t, `NO_COLOR=1 exec "$@" --all </dev/null`)
		tm.shows(`^billing +PASS`, "Ctrl-C ends", "!q quit")
		tm.ends(ctrlC, 130)
		if colour := regexp.MustCompile(`\x1b\[[0-9;]*[1-9][0-9]*m`).FindString(tm.output()); colour != "" {
			t.Errorf("NO_COLOR is set, but it wrote %q", colour)
		}
	})
	// The system would stop a background job that took the keyboard.
	t.Run("a background job", func(t *testing.T) {
		tm := openShop(t).inTerminal(t, `set -m; "$@" --all --until-healthy --for 1s </dev/tty & wait $!`)
		tm.shows(`^billing +PASS`, "kdoctor: healthy for")
		tm.ends("", 0)
	})
}

// output is all that was written to the terminal.
func (tm *terminal) output() string {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	return string(tm.written)
}
