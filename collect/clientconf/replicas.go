package clientconf

import (
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/kdoctor/kdoctor/snapshot"
)

// This file finds how many copies of a container run, each with the same variables and files.

// countIn reads the first of some keys that a mapping has. It is nil unless that is a plain number.
func (t tree) countIn(node *yaml.Node, names ...string) *snapshot.Replicas {
	for _, name := range names {
		for key, value := range pairs(node) {
			if key.Value != name {
				continue
			}
			if n, err := strconv.Atoi(scalar(value)); err == nil {
				return &snapshot.Replicas{Count: n, Place: t.placeOf(key)}
			}
		}
	}
	return nil
}

// noteReplicas notes the size of a Kubernetes workload, or the size to which an autoscaler may take one.
func (t tree) noteReplicas(root *yaml.Node, in workload) {
	spec := field(root, "spec")
	if target := field(spec, "scaleTargetRef"); target.Kind == yaml.MappingNode {
		kind := field(target, "kind").Value
		if kind == "" {
			kind = "Deployment" // KEDA's default
		}
		if most := t.countIn(spec, "maxReplicas", "maxReplicaCount"); most != nil {
			most.AtMost = true
			t.scaledTo[workload{id: kind + "/" + field(target, "name").Value, namespace: in.namespace}] = most
		}
	} else if kind := field(root, "kind"); kind.Value == "DaemonSet" {
		t.replicas[in] = &snapshot.Replicas{EachNode: true, Place: t.doc.place(kind.Line, "kind", t.syntax)}
	} else if count := t.countIn(spec, "replicas", "parallelism"); count != nil {
		t.replicas[in] = count
	}
}

// replicasAt gives the count that a Compose service or a chart's values have at a node, or nil.
func (t tree) replicasAt(node *yaml.Node) *snapshot.Replicas {
	if count := t.countIn(field(node, "deploy"), "replicas"); count != nil {
		return count
	}
	return t.countIn(node, "replicaCount", "replicas", "scale")
}

// replicasOf gives how many copies of a container run, or nil if that is not known to be more than one.
func (r *reader) replicasOf(c *container) *snapshot.Replicas {
	for _, count := range []*snapshot.Replicas{r.replicas[c.in], c.replicas, r.scaledTo[c.in]} {
		if count != nil && (count.Count > 1 || count.EachNode) {
			return count
		}
	}
	return nil
}

// perProcess matches a placeholder that each process fills differently, even though the files give it a default.
var perProcess = regexp.MustCompile(`(?i)\$[{(]?[^}]*(hostname|random\.|quarkus\.uuid)`)

// sharingInstanceID gives the replicas that would all get the consumer's group.instance.id, or nil.
func (v *view) sharingInstanceID(c *consumer) *snapshot.Replicas {
	id := c.from[snapshot.KeyInstanceID]
	at := slices.IndexFunc(v.sources, func(s *source) bool { return s.replicas != nil })
	if id == nil || at < 0 || c.Settings[snapshot.KeyInstanceID].Value == "" {
		return nil
	}
	if slices.ContainsFunc(append(v.expand(id, c.springRules()).through, id), func(e *entry) bool { return perProcess.MatchString(e.value) }) {
		return nil
	}
	// Among several containers, a file that was given beside them is that of one which sets something of its consumer.
	runsHere := len(v.containers) == 1
	for _, e := range c.from {
		runsHere = runsHere || e.source.variables || e.source.in != nil
	}
	if !runsHere {
		return nil
	}
	return v.sources[at].replicas
}
