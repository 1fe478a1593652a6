// Package clientconf finds the Kafka consumers that config files describe, and the
// settings that each of them would really receive.
//
// Reading has three stages:
//
//  1. Load. Every format becomes one flat form: entries with a key path, a value, a
//     file and a line. A manifest also yields its containers and embedded files.
//  2. Assemble. Sources that configure the same process are stacked into an
//     application, with its profiles and imports applied and its variables on top.
//  3. Map. Each framework is a small mapping from an application's entries to
//     consumers. What no framework claims is searched for sections of Kafka settings.
//
// Only the keys of snapshot.ConsumerKeys leave this package, and no error quotes a
// value. It opens no connection and never looks at kdoctor's own environment.
package clientconf

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/snapshot"
)

// The limits lie far above real files. They turn a runaway input into a quick refusal.
const (
	maxFileBytes        = 16 << 20   // a rendered chart with its CRDs has a few MiB
	maxNesting          = 100        // a CRD's schema reaches about 40 levels
	maxEntries          = 100_000    // large Spring files have a few thousand keys
	maxNodes            = 400_000    // of YAML and JSON; the largest charts have some 100,000
	maxMarks            = 250_000    // lines, commas and the like, each of which starts two values at most
	maxKeyParts         = 2_000_000  // of all keys together; a key has five or so
	maxAliasedNodes     = 100_000    // Compose files repeat blocks of dozens of nodes
	maxEmbedding        = 4          // JSON in a variable in a manifest is two deep
	maxPlaceholderDepth = 32         // defaults are nested two or three deep
	maxPlaceholders     = 1_000      // lookups for one value
	maxValueBytes       = 64 << 10   // the longest real value is a list of topics
	maxSteps            = 30_000_000 // key comparisons in one run: about half a second
)

// ErrNoConsumer says that the files were read, and describe no Kafka consumer.
var ErrNoConsumer = errors.New("no Kafka consumer is configured")

// Read gives the consumers that the files describe, in the order in which they appear.
// The path "-" is stdin. Later files override earlier ones for the same consumer.
// Profiles select Spring and Quarkus profiles and .NET environments; without any, those
// that the files activate apply. Several consumers can share a group.
func Read(paths []string, stdin io.Reader, profiles []string) ([]snapshot.ConsumerConfig, error) {
	r := &reader{profiles: splitList(strings.Join(profiles, ","))}
	return r.read(paths, stdin)
}

func (r *reader) read(paths []string, stdin io.Reader) ([]snapshot.ConsumerConfig, error) {
	r.companion, r.choosers = map[string]*source{}, map[string]bool{}
	r.replicas, r.scaledTo = map[workload]*snapshot.Replicas{}, map[workload]*snapshot.Replicas{}
	var names []string
	for _, path := range paths {
		name, data, err := readFile(path, stdin)
		if err != nil {
			return nil, err
		}
		names, r.given = append(names, name), append(r.given, &givenFile{name: name, data: data})
	}
	for _, file := range r.given {
		r.loadGiven(file)
	}
	r.files = slices.DeleteFunc(r.files, func(s *source) bool {
		return slices.ContainsFunc(r.given, func(file *givenFile) bool { return file.included && file.source == s })
	})
	r.importsCleared = slices.ContainsFunc(r.files, clearsImports)
	configs := r.assemble()
	r.checkProfiles()
	r.account(configs)
	switch {
	case r.err != nil:
		return nil, r.err
	case len(configs) == 0:
		return nil, fmt.Errorf("%w in %s%s", ErrNoConsumer, strings.Join(names, ", "), r.profileHint())
	}
	return configs, nil
}

// reader holds one run. Its first error sticks and makes the remaining work trivial,
// so that the framework mappings need no error handling of their own.
type reader struct {
	profiles []string
	// importsCleared says that the imports which cannot be read are to be taken as empty.
	importsCleared bool

	given      []*givenFile
	files      []*source
	containers []*container
	bundles    []*bundle
	// resources are the Kubernetes resources that name a group in their spec.
	resources []*source
	// replicas has the size of each workload, and scaledTo the most that an autoscaler makes of it.
	replicas, scaledTo map[workload]*snapshot.Replicas
	// companion caches the files that a framework would load beside the given ones.
	companion map[string]*source
	// mentioned collects the profiles that the files know.
	mentioned []string
	// choosers holds the names of the files that pick a profile.
	choosers map[string]bool
	// used holds the keys that bear on a consumer, and whether their value is known.
	used map[snapshot.Place]bool

	documents, entries, keyParts, nodes, aliased, steps int
	err                                                 error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// spend counts work against maxSteps, and reports whether the run goes on.
func (r *reader) spend(steps int) bool {
	if r.steps += steps; r.steps > maxSteps {
		r.fail("the config files hold too many consumers and keys to compare: check fewer files at a time")
	}
	return r.err == nil
}

// afford fails the run at once if work that is still to be counted would pass maxSteps.
func (r *reader) afford(steps int) bool {
	defer func() { r.steps -= steps }()
	return r.spend(steps)
}

// splitList splits a comma-separated value and drops empty items.
func splitList(value string) []string {
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
