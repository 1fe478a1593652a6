package release

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.yaml.in/yaml/v3"

	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/report"
)

// An image is one that buildah has built, in a store of the test's own.
type image struct{ env []string }

// buildImage adds an authority to those that the image trusts.
func buildImage(t *testing.T, archive, authority string) image {
	dir := t.TempDir()
	storage := fmt.Sprintf("[storage]\ndriver = \"vfs\"\ngraphroot = %q\nrunroot = %q\n", filepath.Join(dir, "images"), filepath.Join(dir, "run"))
	i := image{[]string{"CONTAINERS_STORAGE_CONF=" + lab.WriteFile(t, filepath.Join(dir, "storage.conf"), storage), "BUILDAH_ISOLATION=chroot"}}
	bundle := lab.WriteFile(t, filepath.Join(dir, "bundle.pem"), readFile(t, "/etc/ssl/certs/ca-certificates.crt")+authority)
	lab.MustRun(t, command(dir, append(i.env, "BUILDER=buildah", "CA_BUNDLE="+bundle), filepath.Join(clone(t), "scripts", "image"), archive))
	return i
}

// run gives the command that runs kdoctor in a new container, with buildah's options.
func (i image) run(t *testing.T, options []string, args ...string) *exec.Cmd {
	container := strings.TrimSpace(lab.MustRun(t, command("", i.env, "buildah", "from", "--pull-never", "kdoctor")))
	return command("", i.env, "buildah", slices.Concat([]string{"run"}, options, []string{container, "--", "kdoctor"}, args)...)
}

// startTLSCluster is as startCluster, and also gives the certificate that a client must trust.
func startTLSCluster(t *testing.T) (address, authority string) {
	web := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1
	defer web.Close()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.TLS(&tls.Config{Certificates: web.TLS.Certificates}))
	lab.Must(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DialTLSConfig(web.Client().Transport.(*http.Transport).TLSClientConfig))
	lab.Must(t, err)
	defer client.Close()
	lab.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 1, -1)
	lab.Must(t, kadm.NewClient(client).CommitAllOffsets(t.Context(), "billing", offsets))
	return cluster.ListenAddrs()[0], string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}))
}

// manifest is the part of a ConfigMap, a Deployment or a Job that says how kdoctor is run.
type manifest struct {
	Data map[string]string
	Spec struct {
		Template struct {
			Spec struct {
				Containers []struct {
					Args   []string
					Env    []struct{ Name string }
					Mounts []struct {
						Name string
						Path string `yaml:"mountPath"`
					} `yaml:"volumeMounts"`
				}
			}
		}
	}
}

// runManifest runs a manifest's container with its files mounted. Further arguments beat its own.
func (i image) runManifest(t *testing.T, file, broker string, more ...string) *exec.Cmd {
	volumes := map[string]map[string]string{"client": {"client.properties": "security.protocol=SSL\n"}}
	var options, args []string
	for documents := yaml.NewDecoder(strings.NewReader(readFile(t, lab.Root(), "docs", file))); ; {
		var m manifest
		err := documents.Decode(&m)
		if errors.Is(err, io.EOF) {
			return i.run(t, options, append(args, more...)...)
		}
		if lab.Must(t, err); m.Data != nil {
			volumes["policy"] = m.Data
		}
		for _, c := range m.Spec.Template.Spec.Containers {
			options, args = []string{"--env", c.Env[0].Name + "=" + broker}, c.Args
			for _, mount := range c.Mounts {
				dir := t.TempDir()
				lab.Must(t, os.Chmod(dir, 0o755))
				for name, text := range volumes[mount.Name] {
					lab.WriteFile(t, filepath.Join(dir, name), text)
				}
				options = append(options, "--volume", dir+":"+mount.Path+":ro")
			}
		}
	}
}

// get gives the body of an answer that is OK, and otherwise nothing.
func get(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode == http.StatusOK {
		return string(body)
	}
	return ""
}

func exerciseImage(t *testing.T, archive string) {
	broker, authority := startTLSCluster(t)
	i := buildImage(t, archive, authority)
	if user := lab.MustRun(t, command("", i.env, "buildah", "inspect", "--type", "image", "--format", "{{.OCIv1.Config.User}}", "kdoctor")); !strings.HasPrefix(user, "65532:") {
		t.Errorf("the image runs as %q", user)
	}
	lab.Together(t, map[string]func(*testing.T){
		"demo": func(t *testing.T) {
			if got := lab.MustRun(t, i.run(t, nil, "demo")); !strings.Contains(got, "poll/") {
				t.Errorf("the demo does not find the blocked poll loop:\n%s", got)
			}
		},
		"check over TLS": func(t *testing.T) {
			group := lab.Run(t, i.run(t, nil, "check", "-b", broker, "-X", "security.protocol=SSL", "--group", "billing", "-o", "json")).Group(t)
			if group.Verdict != report.Pass || len(group.Partitions) != 1 {
				t.Errorf("check does not find billing healthy on its one partition: %+v", group)
			}
		},
		"the Job": func(t *testing.T) {
			if result := lab.Run(t, i.runManifest(t, "gate-job.yaml", broker, "--for=1s", "--interval=200ms")); result.ExitCode != 0 || !strings.Contains(result.Stderr, "healthy for") {
				t.Errorf("%+v", result)
			}
		},
		"the Deployment": func(t *testing.T) {
			// The gate's flags make it end by itself, as a signal to buildah does not reach the container.
			address := lab.FreeAddr(t)
			p := lab.StartProcess(t, "watch", i.runManifest(t, "watch-deployment.yaml", broker, "--listen="+address, "--until-healthy", "--for=10s"))
			lab.WaitFor(t, "the page of billing", func() bool {
				return p.Exited() || strings.Contains(get("http://"+address+"/groups/billing"), "payments")
			})
			if get("http://"+address+"/healthz") == "" {
				t.Error(p.Log(t))
			}
			lab.WaitFor(t, "the watch to end", p.Exited)
		},
	})
}
