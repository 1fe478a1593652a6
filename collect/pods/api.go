package pods

import (
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

// apiObject is a List, a PodList or a Pod of Kubernetes' core/v1, with only the fields that are used.
// The decoder skips all others, so a pod's environment, arguments and annotations are never held.
type apiObject struct {
	Kind     string      `json:"kind"`
	Items    []apiObject `json:"items"`
	Metadata struct {
		Name      string    `json:"name"`
		Namespace string    `json:"namespace"`
		Created   time.Time `json:"creationTimestamp"`
		Labels    struct {
			TemplateHash string `json:"pod-template-hash"`
			RevisionHash string `json:"controller-revision-hash"`
		} `json:"labels"`
		Annotations struct {
			DefaultContainer string `json:"kubectl.kubernetes.io/default-container"`
		} `json:"annotations"`
		Owners []struct {
			Name       string `json:"name"`
			Controller bool   `json:"controller"`
		} `json:"ownerReferences"`
	} `json:"metadata"`
	Spec struct {
		Node        string `json:"nodeName"`
		HostNetwork bool   `json:"hostNetwork"`
		Containers  []struct {
			Name  string `json:"name"`
			Image string `json:"image"`
		} `json:"containers"`
	} `json:"spec"`
	Status struct {
		Phase  string `json:"phase"`
		HostIP string `json:"hostIP"`
		PodIP  string `json:"podIP"`
		PodIPs []struct {
			IP string `json:"ip"`
		} `json:"podIPs"`
		Started    time.Time            `json:"startTime"`
		Containers []apiContainerStatus `json:"containerStatuses"`
	} `json:"status"`
}

type apiContainerStatus struct {
	Name      string   `json:"name"`
	Restarts  int32    `json:"restartCount"`
	State     apiState `json:"state"`
	LastState apiState `json:"lastState"`
}

type apiState struct {
	Waiting struct {
		Reason string `json:"reason"`
	} `json:"waiting"`
	Running struct {
		Started time.Time `json:"startedAt"`
	} `json:"running"`
	Terminated struct {
		Code     int32     `json:"exitCode"`
		Reason   string    `json:"reason"`
		Finished time.Time `json:"finishedAt"`
	} `json:"terminated"`
}

// bystanders are containers and images that run no consumer, though a broker may see their pod's address in
// the place of a member's: proxies, agents, and the broker itself, when a mesh hands it connections.
var (
	bystanderNames  = []string{"istio-proxy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane", "envoy", "vault-agent", "cloud-sql-proxy", "cloudsql-proxy", "kafka", "redpanda"}
	bystanderImages = []string{"proxyv2", "ztunnel", "envoy", "haproxy", "nginx", "kafka-proxy", "kroxylicious", "fluent-bit", "fluentd", "filebeat", "opentelemetry-collector-contrib"}
)

func isBystander(name, image string) bool {
	repository, _, _ := strings.Cut(image, "@")
	repository, _, _ = strings.Cut(path.Base(repository), ":")
	return slices.Contains(bystanderNames, name) || slices.Contains(bystanderImages, repository)
}

func stamp(t time.Time) snapshot.Time { return snapshot.Stamp(t.UnixMilli()) }

func (o *apiObject) pod() *pod {
	meta, status := &o.Metadata, &o.Status
	p := &pod{
		Pod:      snapshot.Pod{Name: meta.Name, Namespace: meta.Namespace, Node: o.Spec.Node, Created: stamp(meta.Created), Containers: o.containers()},
		from:     max(stamp(meta.Created), stamp(status.Started)),
		until:    snapshot.MaxTime,
		revision: meta.Labels.TemplateHash + meta.Labels.RevisionHash,
	}
	p.nodeAddress, p.bystander = addressOf(status.HostIP), len(p.Containers) == 0 && len(o.Spec.Containers) > 0
	for _, owner := range meta.Owners {
		if owner.Controller {
			// A Deployment's ReplicaSets are named after it and their hash.
			p.Controlled, p.workload = true, meta.Namespace+"/"+strings.TrimSuffix(owner.Name, "-"+meta.Labels.TemplateHash)
		}
	}
	// A pod that has finished still shows its address, which the next pod may have been given.
	if p.Ended = status.Phase == "Succeeded" || status.Phase == "Failed"; p.Ended {
		p.until = 0
		for _, c := range status.Containers {
			p.until = max(p.until, c.exit().At)
		}
	}
	if !o.Spec.HostNetwork {
		p.addAddress(status.PodIP)
		for _, other := range status.PodIPs {
			p.addAddress(other.IP)
		}
	}
	return p
}

func (p *pod) addAddress(text string) {
	if address := addressOf(text); address.IsValid() && address != p.nodeAddress && !slices.Contains(p.addresses, address) {
		p.addresses = append(p.addresses, address)
	}
}

// addressOf reads an address however it is spelt: Java writes IPv6 in full. It is not valid if the text is none.
func addressOf(text string) netip.Addr {
	address, _ := netip.ParseAddr(text)
	return address.Unmap().WithZone("")
}

func (o *apiObject) containers() (containers []snapshot.Container) {
	for _, spec := range o.Spec.Containers {
		if isBystander(spec.Name, spec.Image) {
			continue
		}
		c, at := snapshot.Container{Name: spec.Name, Image: spec.Image}, len(containers)
		for _, status := range o.Status.Containers {
			if status.Name == spec.Name {
				c.Restarts, c.Started, c.Exit = max(0, int(status.Restarts)), stamp(status.State.Running.Started), status.exit()
				c.BackingOff = status.State.Waiting.Reason == "CrashLoopBackOff"
			}
		}
		if spec.Name == o.Metadata.Annotations.DefaultContainer {
			at = 0
		}
		containers = slices.Insert(containers, at, c)
	}
	return containers
}

func (c *apiContainerStatus) exit() snapshot.Exit {
	end := c.State.Terminated
	if end.Finished.IsZero() {
		end = c.LastState.Terminated
	}
	return snapshot.Exit{At: stamp(end.Finished), Code: int(end.Code), OutOfMemory: end.Reason == "OOMKilled"}
}
