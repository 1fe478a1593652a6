package main

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/kdoctor/kdoctor/"

// Data flows one way: sources, snapshot, measures, rules, report, render. Each
// package may import the standard library and only what is listed here.
func TestImportDirection(t *testing.T) {
	const (
		words    = module + "words"
		clients  = module + "clients"
		snapshot = module + "snapshot"
		measure  = module + "measure"
		report   = module + "report"
	)
	for _, layer := range []struct {
		dir string
		may []string
		// libraries lets it import other modules.
		libraries bool
	}{
		{dir: "clients"},
		{dir: "snapshot"},
		{dir: "report"},
		{dir: "measure", may: []string{clients, snapshot, words}},
		{dir: "rules", may: []string{clients, snapshot, measure, report, words, module + "rules/remedies"}},
		{dir: "incident", may: []string{snapshot, measure, report, words, module + "rules", module + "checks"}},
		{dir: "rules/remedies", may: []string{clients}},
		{dir: "render", may: []string{report, words}, libraries: true},
		{dir: "ordered", may: []string{"github.com/twmb/franz-go/"}},
	} {
		pkg, err := build.ImportDir(layer.dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			host, _, _ := strings.Cut(path, "/")
			listed := slices.ContainsFunc(layer.may, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
			if strings.Contains(host, ".") && !listed && (!layer.libraries || strings.HasPrefix(path, module)) {
				t.Errorf("%s imports %s", layer.dir, path)
			}
		}
	}
}

// A rule that did I/O could not be replayed from a snapshot.
func TestRulesArePure(t *testing.T) {
	for _, dir := range []string{"rules", "measure"} {
		pkg, err := build.ImportDir(dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{"os", "io", "net", "context", "math/rand", "math/rand/v2"} {
			if slices.Contains(pkg.Imports, path) {
				t.Errorf("%s imports %s", dir, path)
			}
		}
	}
}

// A rule may read the findings of earlier rules, and what all rules share. It does not run another.
func TestNoRuleCallsAnotherRulesJudgement(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join("rules", "*.go"))
	var source strings.Builder
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		source.WriteString(readText(t, path))
	}
	judges := regexp.MustCompile(`Judge: +(judge\w+),`).FindAllStringSubmatch(source.String(), -1)
	if len(judges) == 0 || strings.Contains(source.String(), ".Run(in") || strings.Count(source.String(), ".Judge(") != 1 {
		t.Error("a rule runs another, or no rule was found")
	}
	for _, judge := range judges {
		if strings.Count(source.String(), judge[1]+"(") != 1 {
			t.Errorf("%s is called by another function", judge[1])
		}
	}
}

// No two top-level folders import each other, directly or through others.
func TestTopLevelFoldersFormNoCycle(t *testing.T) {
	imports := map[string][]string{}
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if entry.Name() == "testdata" || dir == filepath.Join("internal", "lab") || (dir != "." && strings.HasPrefix(entry.Name(), ".")) {
			return filepath.SkipDir
		}
		pkg, _ := build.ImportDir(dir, 0) // a folder without Go files imports nothing
		from, _, _ := strings.Cut(filepath.ToSlash(dir), "/")
		for _, path := range pkg.Imports {
			if inside, ours := strings.CutPrefix(path, module); ours {
				if to, _, _ := strings.Cut(inside, "/"); to != from {
					imports[from] = append(imports[from], to)
				}
			}
		}
		return nil
	})
	if err != nil || len(imports["rules"]) == 0 {
		t.Fatal("the imports were not read:", err)
	}
	var follow func(chain ...string)
	follow = func(chain ...string) {
		for _, next := range slices.Compact(slices.Sorted(slices.Values(imports[chain[len(chain)-1]]))) {
			if slices.Contains(chain, next) {
				t.Fatalf("%s imports %s", strings.Join(chain, " imports "), next)
			}
			follow(append(slices.Clip(chain), next)...)
		}
	}
	follow(".")
}
