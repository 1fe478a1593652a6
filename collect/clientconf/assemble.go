package clientconf

import (
	"cmp"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/kdoctor/kdoctor/snapshot"
)

// application is the sources of one process, later over earlier.
type application []*source

// assemble stacks all that was loaded into applications, and gives their consumers.
func (r *reader) assemble() []snapshot.ConsumerConfig {
	deployed := r.deployments()
	var configs []snapshot.ConsumerConfig
	apps := r.stack(r.applications(r.files), deployed)
	r.used = map[snapshot.Place]bool{} // not before, since stacking reads files in combinations that it then drops
	for _, app := range apps {
		for _, config := range r.consumers(app) {
			if r.spend(comparisonSteps*len(configs)) && !containsConfig(configs, config) {
				configs = append(configs, config)
			}
		}
	}
	return append(configs, r.resourceConsumers(configs)...)
}

// comparisonSteps is what comparing two consumers, or searching one byte, costs in units of maxSteps.
const comparisonSteps = 10

func containsConfig(configs []snapshot.ConsumerConfig, want snapshot.ConsumerConfig) bool {
	return slices.ContainsFunc(configs, func(config snapshot.ConsumerConfig) bool {
		return config.Group == want.Group && reflect.DeepEqual(config, want)
	})
}

// applications sorts the files of one directory, command line or ConfigMap into applications.
func (r *reader) applications(sources []*source) []application {
	var files, environments []*source
	for _, s := range sources {
		switch {
		case len(s.entries) == 0, s.variables && s.imported:
		case s.variables:
			environments = append(environments, s)
		default:
			files = append(files, s)
		}
	}
	return r.stack(r.cluster(files), r.cluster(environments))
}

// cluster puts files that name the same group together, and a profile's file with its
// base. A file that names no group belongs to every application.
func (r *reader) cluster(files []*source) []application {
	if len(files) == 0 {
		return nil
	}
	families := map[*source]application{}
	for _, file := range files {
		r.spend(len(files))
		base := baseOf(file, files)
		families[base] = append(families[base], file)
	}
	if len(families) == 1 {
		return []application{files}
	}

	// Reading every family first also shows which files are imported.
	groupsIn := map[*source][]string{}
	for _, file := range files {
		if family, isBase := families[file]; isBase {
			groupsIn[file] = groupsOf(r.consumers(family))
		}
	}

	const everywhere, imported = -1, -2
	owner := map[*source]int{}
	var groups [][]string
	for _, file := range files {
		family, isBase := families[file]
		if !isBase {
			continue
		}
		named := groupsIn[file]
		at := slices.IndexFunc(groups, func(others []string) bool { return overlap(named, others) })
		switch {
		case file.imported:
			at = imported
		case len(named) == 0:
			at = everywhere
		case at < 0:
			at, groups = len(groups), append(groups, named)
		default:
			groups[at] = append(groups[at], named...)
		}
		for _, member := range family {
			owner[member] = at
		}
	}

	apps := make([]application, max(len(groups), 1))
	for i := range apps {
		for _, file := range files {
			if owner[file] == i || owner[file] == everywhere {
				apps[i] = append(apps[i], file)
			}
		}
	}
	return apps
}

// baseOf finds the first file of the family that a file belongs to: application.yml for
// the application-prod.yml beside it, or anywhere if there is only one.
func baseOf(file *source, files []*source) *source {
	stem, profile := splitProfile(file.name)
	if stem == "" {
		return file
	}
	var bases, neighbours []*source
	for _, other := range files {
		otherStem, otherProfile := splitProfile(other.name)
		if otherStem == stem && otherProfile == "" {
			bases = append(bases, other)
		}
		if otherStem == stem && filepath.Dir(other.name) == filepath.Dir(file.name) {
			neighbours = append(neighbours, other)
		}
	}
	if profile != "" && len(bases) == 1 && !slices.Contains(neighbours, bases[0]) {
		return baseOf(bases[0], files)
	}
	return neighbours[0]
}

// stack lays each upper application, such as a container's variables, over the lower ones
// that it changes. Those that have nothing to do with each other stay apart.
func (r *reader) stack(lower, upper []application) []application {
	if len(lower) == 0 || len(upper) == 0 {
		return slices.Concat(lower, upper)
	}
	below := make([][]snapshot.ConsumerConfig, len(lower))
	for i, app := range lower {
		below[i] = r.consumers(app)
	}
	var stacked []application
	covered := make([]bool, len(lower))
	for _, top := range upper {
		above := r.consumers(top)
		named, alone := groupsOf(above), true
		for i, bottom := range lower {
			if len(lower) > 1 && len(named) > 0 && !overlap(named, groupsOf(below[i])) {
				continue
			}
			both := slices.Concat(bottom, top)
			if !r.sameConsumers(r.consumers(both), slices.Concat(below[i], above)) {
				stacked, covered[i], alone = append(stacked, both), true, false
			}
		}
		if alone {
			stacked = append(stacked, top)
		}
	}
	var uncovered []application
	for i, app := range lower {
		if !covered[i] {
			uncovered = append(uncovered, app)
		}
	}
	return append(uncovered, stacked...)
}

// sameConsumers compares two lists in any order, apart from the Secrets that they could not read.
func (r *reader) sameConsumers(a, b []snapshot.ConsumerConfig) bool {
	for _, configs := range [][]snapshot.ConsumerConfig{a, b} {
		for i := range configs {
			configs[i].Unread = nil
		}
	}
	return r.spend(comparisonSteps*len(a)*len(b)) && len(a) == len(b) &&
		!slices.ContainsFunc(a, func(config snapshot.ConsumerConfig) bool { return !containsConfig(b, config) })
}

func groupsOf(configs []snapshot.ConsumerConfig) []string {
	var groups []string
	for _, config := range configs {
		if config.Group != "" {
			groups = append(groups, config.Group)
		}
	}
	return groups
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// deployments gives each container with what it mounts, and then each bundle that no
// container uses. It runs after all files are loaded, as references cross them.
func (r *reader) deployments() []application {
	var started, unused []application
	for _, c := range r.containers {
		c.own.replicas = r.replicasOf(c)
		var files []*source
		for _, ref := range c.mounts {
			if b := r.find(ref, c.namespace); b != nil {
				files = append(files, b.files...)
			} else if isConfigPath(ref.key) {
				c.own.unread = append(c.own.unread, ref.unread())
			}
		}
		started = append(started, over(r.applications(files), r.environment(c))...)
	}
	for _, b := range r.bundles {
		if !b.used {
			unused = append(unused, over(r.applications(b.files), application{b.variables})...)
		}
	}
	return append(unused, started...)
}

// isConfigPath tells a mount from which a framework reads settings from one of certificates and the like.
func isConfigPath(path string) bool {
	stem, _ := splitProfile(path)
	return stem != "" || filepath.Base(path) == "config"
}

// over lays an environment over each application, or gives it alone if there is none.
func over(apps []application, environment application) []application {
	if len(apps) == 0 {
		return []application{environment}
	}
	for i, app := range apps {
		apps[i] = slices.Concat(app, environment)
	}
	return apps
}

// environment gives the variables of a container, in rising precedence.
func (r *reader) environment(c *container) application {
	var environment application
	for _, file := range c.envFiles {
		if given := r.namesake(file.name, c.own); given != nil && (file.source == nil || file.source.name == filepath.Clean(given.name)) {
			file.source, given.imported = given, true
		}
		if file.source == nil {
			c.own.unread = append(c.own.unread, unread{name: "env_file " + file.name})
			continue
		}
		environment = append(environment, file.source)
	}
	for _, ref := range c.envFrom {
		b := r.find(ref, c.namespace)
		if b == nil {
			c.own.unread = append(c.own.unread, ref.unread())
			continue
		}
		prefixed := &source{variables: true}
		for _, e := range b.variables.entries {
			r.add(prefixed, renamed(e, ref.key+e.place.Key))
		}
		environment = append(environment, prefixed)
	}
	for _, e := range c.own.entries {
		ref, isRef := c.keyRefs[e]
		if !isRef {
			continue
		}
		if b := r.find(ref, c.namespace); b != nil && r.spend(len(b.variables.entries)) {
			for _, held := range b.variables.entries {
				if held.place.Key == ref.key {
					e.value, e.opaque, e.heldAt = held.value, "", cmp.Or(held.heldAt, &held.place)
				}
			}
		}
	}
	return append(environment, c.own)
}

// renamed gives a variable of a bundle the name under which a container sees it.
func renamed(e *entry, name string) *entry {
	if name == e.place.Key {
		copied := *e
		return &copied
	}
	place := e.place
	place.Key = name
	copied := newVariable(e.value, place)
	copied.opaque, copied.heldAt = e.opaque, cmp.Or(e.heldAt, &e.place)
	return copied
}

// find looks a bundle up and marks it as used. A manifest may leave the namespace to kubectl.
func (r *reader) find(ref reference, namespace string) *bundle {
	r.spend(len(r.bundles))
	var found *bundle
	for _, b := range r.bundles {
		if b.kind == ref.kind && b.name == ref.name &&
			(b.namespace == namespace || (found == nil && (b.namespace == "" || namespace == ""))) {
			found = b
		}
	}
	if found != nil {
		found.used = true
	}
	return found
}
