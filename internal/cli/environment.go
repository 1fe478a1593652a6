package cli

import (
	"io"
	"os"

	"golang.org/x/term"

	"github.com/kdoctor/kdoctor/render"
)

// Environment is what a command may use of the process that it runs in.
type Environment struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
}

// System is the real process's environment.
func System() Environment {
	return Environment{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv}
}

// terminalSize gives a stream's columns and rows, or zeros if it is not a terminal.
func terminalSize(w io.Writer) (width, height int) {
	file, ok := w.(*os.File)
	if !ok {
		return 0, 0
	}
	width, height, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0, 0
	}
	if width == 0 {
		return 80, 24 // a terminal that was never given a size, as under some CI runners
	}
	return width, height
}

// layout fits text to a stream.
func (env Environment) layout(w io.Writer) render.Options {
	width, _ := terminalSize(w)
	return render.Options{Width: width, Color: env.takesEscapes(w) && env.Getenv("NO_COLOR") == ""}
}

// takesEscapes reports whether a stream is a terminal that can be coloured and redrawn.
func (env Environment) takesEscapes(w io.Writer) bool {
	width, _ := terminalSize(w)
	return width > 0 && env.Getenv("TERM") != "dumb"
}
