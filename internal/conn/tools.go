package conn

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/snapshot"
)

// ForTools says how Kafka's own tools reach the target, for the commands that a report prints.
func (t *Target) ForTools() snapshot.Connection {
	return snapshot.Connection{
		Bootstrap: t.seeds, Secured: t.protocol.tls || t.protocol.sasl,
		Properties: t.toolsFile, SetsGroup: t.setsGroup, Scripts: !installed("kafka-consumer-groups") && installed("kafka-consumer-groups.sh"),
	}
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// fileForTools gives the full path of a properties file that alone gives a Java client
// the connection that cfg describes, or "".
func fileForTools(path string, cfg config) string {
	// A pipe, such as a shell's <(...), can be read only once.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/") {
		return ""
	}
	for key, s := range cfg {
		if javaReadsIt := !s.override && s.name == key && !slices.Contains(librdkafkaKeys, key); secures(key) && !javaReadsIt {
			return ""
		}
	}
	full, _ := filepath.Abs(path) // empty on failure
	return full
}
