// Package conn turns Kafka's client properties into a connection.
//
// [Resolve] reads the properties and every key and certificate that they name,
// and touches no network. [Target.Connect] then reaches the cluster and logs
// in. Both fail with one sentence that gives the cause and the cure, and that
// never holds a password, key or token.
//
// Java's property names and librdkafka's are both understood. A security
// setting that is not understood is an error, so that no mistake in a file can
// end in a weaker connection than its author meant.
package conn

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

const (
	clientID         = "kdoctor"
	defaultBootstrap = "localhost:9092"
	defaultTimeout   = 10 * time.Second
	longestRequest   = 15 * time.Minute // the most that franz-go accepts

	// Brokers since 2.4 know this version of ApiVersions. Opening with a newer
	// one costs a refused round trip per broker, and tells us nothing more.
	apiVersionsVersion = 3
)

// Settings are the connection flags as the user gave them.
type Settings struct {
	// Bootstrap is a comma-separated list of brokers. If it is empty,
	// bootstrap.servers applies, and then localhost:9092.
	Bootstrap string
	// File is the path of a properties file, or empty.
	File string
	// Overrides are key=value pairs that beat the file.
	Overrides []string
	// Timeout is how long an unanswering cluster is tried. Zero means 10 s.
	Timeout time.Duration
}

// Files lists the files that the properties name, such as key stores, so that a
// caller can keep from overwriting them. Mistakes are left for Resolve to report.
func (s Settings) Files() []string {
	cfg, _ := loadConfig(s.File, s.Overrides)
	jaas, _ := readJAAS(cfg)
	paths := []string{javaOption(jaasFileOption).value, os.Getenv("GOOGLE_APPLICATION_CREDENTIALS")}
	for _, named := range slices.Concat(cfg.sorted(), jaas.options.sorted()) {
		paths = append(paths, strings.TrimPrefix(named.value, "file:"))
	}
	unexpanded, _ := readProperties(s.File)
	for _, named := range unexpanded.sorted() {
		for _, match := range reference.FindAllStringSubmatch(named.value, -1) {
			paths = append(paths, match[2], filepath.Join(match[2], match[3]))
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular()
	})
}

// A Target is a cluster and the way to log in to it. It is safe for concurrent
// use.
type Target struct {
	seeds    []string
	timeout  time.Duration
	protocol protocol
	tls      *tlsSetup // nil without TLS
	login    *login    // nil without SASL
	// toolsFile is the properties file, if Kafka's tools can use it, and setsGroup says that it has a group.id.
	toolsFile string
	setsGroup bool
}

// Resolve checks the settings and loads the files that they name.
func Resolve(settings Settings) (*Target, error) {
	cfg, err := loadConfig(settings.File, settings.Overrides)
	if err != nil {
		return nil, err
	}
	target := &Target{timeout: cmp.Or(settings.Timeout, defaultTimeout)}
	target.toolsFile, target.setsGroup = fileForTools(settings.File, cfg), cfg["group.id"].value != ""
	if target.protocol, err = readProtocol(cfg); err != nil {
		return nil, err
	}
	if target.seeds, err = readSeeds(settings.Bootstrap, cfg, target.protocol); err != nil {
		return nil, err
	}
	if target.protocol.tls {
		if target.tls, err = readTLS(cfg); err != nil {
			return nil, err
		}
	}
	if target.protocol.sasl {
		if target.login, err = readLogin(cfg); err != nil {
			return nil, err
		}
	}
	return target, nil
}

// Options returns what a franz-go client needs to reach the target. The caller
// may append to it.
func (t *Target) Options() []kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.ApiVersions.Int16(), apiVersionsVersion)
	options := []kgo.Opt{
		kgo.SeedBrokers(t.seeds...),
		kgo.ClientID(clientID),
		kgo.Dialer(t.dial),
		kgo.MaxVersions(versions),
		kgo.DisableClientMetrics(), // pushing telemetry is a write
		kgo.RetryTimeout(t.timeout),
		kgo.RequestTimeoutOverhead(min(max(t.timeout, defaultTimeout), longestRequest)),
	}
	if t.login != nil {
		options = append(options, kgo.SASL(t.login.mechanism))
	}
	return options
}
