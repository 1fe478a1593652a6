package snapshot

// Connection is what Kafka's own tools need to reach the cluster as kdoctor did. It
// holds no secret. The zero value is that of a snapshot which does not record it.
type Connection struct {
	Bootstrap []string `json:"bootstrap,omitempty"`
	// Secured says that the connection used TLS or a login.
	Secured bool `json:"secured,omitzero"`
	// Properties is the path of a file that gives those tools all of that. It is empty if
	// there is none, as when the login was given with -X or in librdkafka's names.
	Properties string `json:"properties,omitempty"`
	// SetsGroup says that the file has a group.id, with which the console consumer reads no single partition.
	SetsGroup bool `json:"sets_group,omitzero"`
	// Scripts says that the tools are installed under Apache's names, which end in .sh.
	Scripts bool `json:"scripts,omitzero"`
}
