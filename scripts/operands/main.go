// Command operands measures how many operands of && and || in measure and rules
// are pinned: some test fails when the operand is switched off, which makes it
// true under && and false under ||. Run it from the top of the repository.
//
//	go run ./scripts/operands [flags] [FILE...]
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type options struct {
	packages, tests, cache string
	together, jobs         int
	trust                  bool
}

func main() {
	log.SetFlags(log.Ltime)
	var o options
	caches, _ := os.UserCacheDir() // without one, the cache is under the working folder
	flag.StringVar(&o.packages, "packages", "measure,rules,checks,incident", "the `folders` whose tests are run")
	flag.StringVar(&o.tests, "run", ".", "run only the top-level tests that match this `regexp`")
	flag.StringVar(&o.cache, "cache", filepath.Join(caches, "kdoctor-operands.json"), "the `file` that remembers which test caught each operand")
	flag.BoolVar(&o.trust, "trust", false, "count an operand as pinned, without a run, if a test has caught it before")
	flag.IntVar(&o.together, "together", 12, "how many operands are switched off in one run; 1 is slow, and no operand can hide another")
	flag.IntVar(&o.jobs, "jobs", 1, "how many tests run at once")
	flag.Parse()
	if err := run(o, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(o options, files []string) error {
	if o.together < 1 || o.jobs < 1 {
		return errors.New("-together and -jobs must be at least 1")
	}
	if len(files) == 0 {
		measures, _ := filepath.Glob("measure/*.go")
		rules, _ := filepath.Glob("rules/*.go")
		files = slices.Concat(measures, rules)
	}
	files = slices.DeleteFunc(files, func(path string) bool { return strings.HasSuffix(path, "_test.go") })
	work, err := os.MkdirTemp("", "operands")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	operands, overlay, err := instrument(slices.Compact(slices.Sorted(slices.Values(files))), work)
	if err != nil {
		return err
	}
	var tests []test
	for dir := range strings.SplitSeq(o.packages, ",") {
		found, err := testsOf(dir, o.tests, overlay, work)
		if err != nil {
			return err
		}
		log.Printf("%s has %d tests", dir, len(found))
		tests = append(tests, found...)
	}
	if len(tests) == 0 {
		return fmt.Errorf("no test that passes matches %q", o.tests)
	}
	for _, t := range tests {
		for _, id := range t.deciding {
			operands[id].decides = true
		}
	}
	err = search(o, operands, tests)
	summarize(operands)
	return err
}

// summarize prints each unpinned operand, and the share that is pinned by file and in all.
func summarize(operands []operand) {
	var files []string
	all, pinned, total := map[string]int{}, map[string]int{}, 0
	for _, o := range operands {
		if all[o.file]++; all[o.file] == 1 {
			files = append(files, o.file)
		}
		switch {
		case o.caughtBy != "":
			pinned[o.file]++
			total++
		case o.decides:
			fmt.Printf("%s:%d\t%s\tunnoticed\t%s\n", o.file, o.line, o.function, o.text)
		default:
			fmt.Printf("%s:%d\t%s\tnever decides\t%s\n", o.file, o.line, o.function, o.text)
		}
	}
	share := func(name string, pinned, all int) {
		fmt.Printf("%5.1f%% %4d of %4d pinned, %3d left  %s\n", 100*float64(pinned)/float64(all), pinned, all, all-pinned, name)
	}
	fmt.Println()
	for _, file := range files {
		share(file, pinned[file], all[file])
	}
	share("in all", total, len(operands))
}
