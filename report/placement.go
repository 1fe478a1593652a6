package report

// Placement is where a member runs in Kubernetes. It is empty unless a list of pods names the member's.
type Placement struct {
	Pod       string `json:"pod,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Node      string `json:"node,omitempty"`
}
