package clientconf

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kdoctor/kdoctor/snapshot"
)

// This file reads the Kubernetes resources that name a consumer group without running a container
// of their own, such as Knative's KafkaSource, KEDA's ScaledObject and Dapr's Component.

// resourceGroupKeys are the names of a group in a resource. A bare "group" is most often an API group there.
var resourceGroupKeys = []string{"consumergroup", "consumergroupid", "consumergroupname", "groupid"}

// loadResource loads the parts of a resource of any kind in which some key names a group. Most have just a spec.
func (t tree) loadResource(root *yaml.Node) {
	resource := &source{name: field(root, "metadata", "name").Value}
	for key, value := range pairs(root) {
		if part := withNamedValues(value); key.Value != "metadata" && key.Value != "status" && hasGroupKey(part) {
			t.flatten(nil, key, part, resource)
		}
	}
	resource.entries = slices.DeleteFunc(resource.entries, func(e *entry) bool { return len(e.words) == 0 || e.words[len(e.words)-1] == "group" })
	if len(resource.entries) > 0 {
		t.resources = append(t.resources, resource)
	}
}

// withNamedValues reads a spec's metadata as a mapping if it is a list of names and values, as Dapr's is.
func withNamedValues(spec *yaml.Node) *yaml.Node {
	list := field(spec, "metadata")
	if list.Kind != yaml.SequenceNode {
		return spec
	}
	named := &yaml.Node{Kind: yaml.MappingNode}
	for _, item := range items(list) {
		named.Content = append(named.Content, field(item, "name"), field(item, "value"))
	}
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Value: "metadata"}, named}}
}

func hasGroupKey(node *yaml.Node) bool {
	for key, value := range pairs(node) {
		if slices.Contains(resourceGroupKeys, squash(key.Value)) || !isEnvironment(nil, key.Value, value) && hasGroupKey(value) {
			return true
		}
	}
	return node.Kind == yaml.SequenceNode && slices.ContainsFunc(items(node), hasGroupKey)
}

// resourceConsumers gives the consumers that only a resource names. One that a workload
// describes too is left out: an autoscaler names the group, and has none of its settings.
func (r *reader) resourceConsumers(known []snapshot.ConsumerConfig) (configs []snapshot.ConsumerConfig) {
	groups := groupsOf(known)
	for _, resource := range r.resources {
		for _, config := range r.consumers(application{resource}) {
			if r.spend(len(groups)) && !slices.Contains(groups, config.Group) {
				configs, groups = append(configs, config), append(groups, config.Group)
			}
		}
	}
	return configs
}
