package snapshot

import "cmp"

// PodList says which list of Kubernetes pods was given. Of its pods, only those that run a member are kept.
type PodList struct {
	File string `json:"file"`
	// Taken is when the file was written, or read from a stream.
	Taken Time `json:"taken"`
	Count int  `json:"count"`
}

// Given reports whether there was a list.
func (l PodList) Given() bool { return l.File != "" }

// Pod is a pod in which members of a group run, or ran.
type Pod struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Node      string `json:"node,omitempty"`
	// Members has the ids of those members.
	Members []string `json:"members"`
	Created Time     `json:"created,omitzero"`
	// Ended says that it has finished, or is missing from a later list.
	Ended bool `json:"ended,omitzero"`
	// Controlled says that a controller replaces it if it is deleted.
	Controlled bool `json:"controlled,omitzero"`
	// Containers leaves out proxies and agents. The first is the one that a command should go to.
	Containers []Container `json:"containers,omitempty"`
	// FormerImage is that of its workload's revision before this one, if a pod of that is listed.
	FormerImage string `json:"former_image,omitempty"`
}

// Container is one of a pod's containers.
type Container struct {
	Name     string `json:"name"`
	Image    string `json:"image,omitempty"`
	Restarts int    `json:"restarts,omitzero"`
	// Started is since when it runs, and 0 if it does not. BackingOff is CrashLoopBackOff.
	Started    Time `json:"started,omitzero"`
	BackingOff bool `json:"backing_off,omitzero"`
	Exit       Exit `json:"exit,omitzero"`
}

// Exit is the latest end of a container's process. Kubernetes keeps no earlier one.
type Exit struct {
	At          Time `json:"t"`
	Code        int  `json:"code"`
	OutOfMemory bool `json:"out_of_memory,omitzero"`
}

func (p *Pod) validate() error {
	return cmp.Or(unless(p.Name != "", "a pod has no name"), span("a pod", 0, p.Created), each(p.Containers, func(c *Container) error {
		return cmp.Or(unless(c.Restarts >= 0, "a count is negative"), span("a container", 0, c.Started), span("a container", 0, c.Exit.At))
	}))
}
