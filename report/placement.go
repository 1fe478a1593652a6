package report

// Placement is where a member runs in Kubernetes. It is empty unless a list of pods names the member's.
type Placement struct {
	Pod       string `json:"pod,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Node      string `json:"node,omitempty"`
}

// Where completes a member's name: " in pod orders-1", " on 10.0.0.7", or nothing.
func (p Placement) Where(host string) string {
	switch {
	case p.Pod != "":
		return " in pod " + p.Pod
	case host != "":
		return " on " + host
	}
	return ""
}
