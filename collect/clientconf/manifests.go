package clientconf

import (
	"cmp"
	"encoding/base64"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kdoctor/kdoctor/files/inputfile"
	"github.com/kdoctor/kdoctor/snapshot"
)

// container is a process that a manifest starts: a Kubernetes container, a Compose
// service, or a block of variables in a chart's values.
type container struct {
	// id is the same for a container and a later file that patches it.
	id        string
	namespace string
	// in is its Kubernetes workload, and replicas the count that Compose or a chart's values give.
	in       workload
	replicas *snapshot.Replicas
	// envFiles, envFrom and own are its variables, in rising precedence.
	envFiles []envFile
	envFrom  []reference
	own      *source
	// keyRefs holds those of own that take their value from a bundle.
	keyRefs map[*entry]reference
	mounts  []reference
}

// envFile is a file of variables that Compose reads. Its source is nil if it was not found there.
type envFile struct {
	name   string
	source *source
}

// bundle is a ConfigMap, a Secret or a Compose config: variables and files under one name.
type bundle struct {
	kind, namespace, name string
	variables             *source
	files                 []*source
	used                  bool
}

// reference points to a bundle. For a variable, key picks a value; for envFrom it is a
// prefix, and for a mount its path.
type reference struct{ kind, name, key string }

func (ref reference) unread() unread {
	return unread{name: ref.kind + " " + ref.name, secret: ref.kind == kindSecret}
}

const (
	kindConfigMap = "ConfigMap"
	kindSecret    = "Secret"
)

// loadRoot loads one YAML or JSON document, by what kind of document it is.
func (t tree) loadRoot(root *yaml.Node, into *source) {
	kind, name := field(root, "kind").Value, field(root, "metadata", "name")
	if field(root, "apiVersion").Value == "" {
		kind = ""
	}
	namespace := field(root, "metadata", "namespace").Value
	switch kind {
	case "":
		t.findContainers(root, nil, workload{})
		if field(root, "services").Kind == yaml.MappingNode {
			for name, config := range pairs(field(root, "configs")) {
				t.embed(t.bundle(kindConfigMap, "", name.Value), name.Value, field(config, "content"), false)
			}
		}
		start := len(into.entries)
		t.flatten(nil, &yaml.Node{Line: root.Line}, root, into)
		t.markProfiles(into.entries[start:])
	case "List":
		for _, item := range items(field(root, "items")) {
			t.loadRoot(item, into)
		}
	case "Template":
		t.loadTemplate(root, into)
	case kindConfigMap, kindSecret:
		t.loadBundle(root, t.bundle(kind, namespace, name.Value))
	case "KafkaConnector", "KafkaConnect", "Connector":
		// An operator's resource holds a connector or a worker, as a file of its own would.
		resource := &source{name: name.Value}
		t.flatten(nil, &yaml.Node{Value: "name", Line: name.Line}, name, resource)
		t.flatten(nil, &yaml.Node{Value: "spec"}, field(root, "spec"), resource)
		t.files = append(t.files, resource)
	case "CustomResourceDefinition":
	default:
		in := workload{id: kind + "/" + name.Value, namespace: namespace}
		t.noteReplicas(root, in)
		t.findContainers(root, nil, in)
		// The group of MirrorMaker 2 is that of its Connect workers.
		if kind != "KafkaMirrorMaker2" {
			t.loadResource(root)
		}
	}
}

// bundle finds or starts a bundle.
func (r *reader) bundle(kind, namespace, name string) *bundle {
	r.spend(len(r.bundles))
	for _, b := range r.bundles {
		if b.kind == kind && b.namespace == namespace && b.name == name {
			return b
		}
	}
	b := &bundle{kind: kind, namespace: namespace, name: name, variables: &source{variables: true}}
	if r.err == nil {
		r.bundles = append(r.bundles, b)
	}
	return b
}

func (t tree) loadBundle(root *yaml.Node, b *bundle) {
	for _, section := range []string{"data", "stringData"} {
		for key, value := range pairs(field(root, section)) {
			if formatOfName(key.Value) != formatUnknown || slices.Contains(looseExtensions, filepath.Ext(key.Value)) {
				t.embed(b, key.Value, value, b.kind == kindSecret && section == "data")
				continue
			}
			e := newVariable(scalar(value), t.variablePlace(key))
			e.heldAt = t.filledBy[value]
			if b.kind == kindSecret {
				e.value, e.opaque = "", "the Secret "+b.name
			}
			t.addVariable(t.doc, b.variables, e)
		}
	}
}

// looseExtensions mark a config file without saying its format.
var looseExtensions = []string{".conf", ".config", ".cfg"}

// mentionsKafka keeps dashboards, rule files and the like out of the way: they are large,
// often templates, and a fault in one of them must not stop the check.
var mentionsKafka = regexp.MustCompile(`(?i)kafka|consumer|group|spring|quarkus|messaging|application|poll|session|heartbeat|assign|offset`)

// embed loads a file that is the value of a key.
func (t tree) embed(b *bundle, name string, value *yaml.Node, encoded bool) {
	doc := document{name: name, file: t.doc.file, text: value.Value, embedding: t.doc.embedding + 1, linesBefore: t.doc.line(value.Line)}
	if value.Style != yaml.LiteralStyle || t.doc.oneLine || encoded {
		doc.oneLine = true
		doc.linesBefore--
	}
	if encoded {
		data, _ := base64.StdEncoding.DecodeString(doc.text) // what is not base64 is no file
		doc.text = inputfile.Decode(data)
	}
	// A web server's config or a script looks much like a format with blocks, and would not parse.
	doc.format = cmp.Or(formatOfName(name), formatOfText(doc.text))
	relevant := mentionsSetting
	if slices.Contains([]format{formatProperties, formatEnv, formatYAML, formatJSON}, doc.format) {
		relevant = mentionsKafka
	}
	if stem, _ := splitProfile(name); stem != "" || (relevant.MatchString(doc.text) && !templateAction.MatchString(doc.text)) ||
		strings.Contains(doc.text, snapshot.KeyGroupID) {
		file := t.load(doc)
		file.in, b.files = b, append(b.files, file)
	}
}

// workload is what a container takes from the resource around it.
type workload struct {
	id, namespace string
	volumes       *yaml.Node
	// replicas is the nearest count around the container, in a document that is no Kubernetes resource.
	replicas *snapshot.Replicas
}

var (
	environmentKeys = []string{"env", "environment", "envVars", "extraEnv", "extraEnvs", "extraEnvVars"}
	containerKeys   = []string{"envFrom", "env_file", "volumeMounts", "image"}
)

// isEnvironment reports whether a key holds variables. Spring Cloud Stream and some
// applications use the same words for blocks of ordinary settings.
func isEnvironment(path []string, key string, value *yaml.Node) bool {
	if !slices.Contains(environmentKeys, key) || (len(path) > 0 && path[0] == "spring") {
		return false
	}
	for _, child := range pairs(value) {
		if child.Kind == yaml.MappingNode && !isTemplate(child) {
			return false
		}
	}
	return value.Kind != yaml.ScalarNode
}

// isExtension recognises the x- keys under which Compose keeps the blocks that services merge.
func isExtension(path []string, key string) bool {
	return len(path) == 0 && strings.HasPrefix(key, "x-")
}

// findContainers looks through any document, as every workload kind, Compose and most
// charts write a container's variables in the same few ways.
func (t tree) findContainers(node *yaml.Node, path []string, in workload) {
	if t.err != nil {
		return
	}
	if node.Kind == yaml.SequenceNode {
		for i, item := range items(node) {
			name := field(item, "name").Value
			if name == "" {
				name = strconv.Itoa(i)
			}
			t.findContainers(item, append(slices.Clip(path), name), in)
		}
	}
	if volumes := field(node, "volumes"); volumes.Kind == yaml.SequenceNode {
		in.volumes = volumes
	}
	if in.id == "" && node.Kind == yaml.MappingNode {
		in.replicas = cmp.Or(t.replicasAt(node), in.replicas)
	}
	for key, value := range pairs(node) {
		if isEnvironment(path, key.Value, value) || slices.Contains(containerKeys, key.Value) {
			t.loadContainer(node, path, in)
			break
		}
	}
	for key, value := range pairs(node) {
		if value.Kind != yaml.ScalarNode && !isExtension(path, key.Value) {
			t.findContainers(value, append(slices.Clip(path), splitKey(key.Value)...), in)
		}
	}
}

func (t tree) loadContainer(node *yaml.Node, path []string, in workload) {
	if !t.spend(len(t.containers) + len(strings.Join(path, "."))) {
		return
	}
	id := in.namespace + "/" + in.id + "/" + strings.Join(path, ".")
	at := slices.IndexFunc(t.containers, func(c *container) bool { return c.id == id })
	if at < 0 {
		at = len(t.containers)
		t.containers = append(t.containers, &container{
			id: id, namespace: in.namespace, own: &source{variables: true}, keyRefs: map[*entry]reference{},
		})
	}
	c := t.containers[at]
	c.in, c.replicas = workload{id: in.id, namespace: in.namespace}, cmp.Or(in.replicas, c.replicas)

	for key, value := range pairs(node) {
		if isEnvironment(path, key.Value, value) {
			t.loadEnvironment(value, c)
		}
	}
	for _, argument := range slices.Concat(items(field(node, "entrypoint")), items(field(node, "command")), items(field(node, "args"))) {
		t.addOptions(c.own, argument.Value, t.doc.place(argument.Line, "", snapshot.SyntaxProperties))
	}
	for _, from := range items(field(node, "envFrom")) {
		c.envFrom = append(c.envFrom, refTo(field(from, "configMapRef", "name"), field(from, "secretRef", "name"), field(from, "prefix").Value))
	}
	for _, mount := range items(field(node, "volumeMounts")) {
		for _, volume := range items(resolved(in.volumes)) {
			if !t.spend(1) || field(volume, "name").Value != field(mount, "name").Value {
				continue
			}
			path := field(mount, "mountPath").Value
			c.mount(refTo(field(volume, "configMap", "name"), field(volume, "secret", "secretName"), path))
			for _, part := range items(field(volume, "projected", "sources")) {
				c.mount(refTo(field(part, "configMap", "name"), field(part, "secret", "name"), path))
			}
		}
	}
	if len(path) == 2 && path[0] == "services" {
		t.loadComposeService(node, c)
	}
}

func refTo(configMap, secret *yaml.Node, key string) reference {
	if secret.Value != "" {
		return reference{kindSecret, secret.Value, key}
	}
	return reference{kindConfigMap, configMap.Value, key}
}

// mount passes over the volumes that are no bundle, such as an emptyDir.
func (c *container) mount(ref reference) {
	if ref.name != "" {
		c.mounts = append(c.mounts, ref)
	}
}

// loadComposeService loads what Compose gives a service from outside its environment block.
func (t tree) loadComposeService(node *yaml.Node, c *container) {
	for _, config := range items(field(node, "configs")) {
		c.mounts = append(c.mounts, reference{kind: kindConfigMap, name: config.Value + field(config, "source").Value})
	}
	// Only a file on disk has neighbours, and only those below its directory are opened.
	beside := func(name string) *source {
		if t.doc.file == stdinName || !filepath.IsLocal(name) {
			return nil
		}
		return t.loadCompanion(filepath.Join(filepath.Dir(t.doc.file), name), formatEnv)
	}
	if defaults := beside(".env"); defaults != nil && len(c.envFiles) == 0 {
		c.envFiles = append(c.envFiles, envFile{".env", &source{entries: defaults.entries, lookupOnly: true}})
	}
	for _, file := range items(field(node, "env_file")) {
		name := file.Value + field(file, "path").Value
		c.envFiles = append(c.envFiles, envFile{name, beside(name)})
	}
}

// fromOutside is where a variable that is listed without a value gets one.
const fromOutside = "the environment in which the manifest is started"

// loadEnvironment reads a mapping, a list of NAME=value, or a list of {name, value}.
func (t tree) loadEnvironment(node *yaml.Node, c *container) {
	for key, value := range pairs(node) {
		e := newVariable(scalar(value), t.variablePlace(key))
		if value.Tag == nullTag || isTemplate(value) {
			e.opaque = fromOutside
		}
		t.addVariable(t.doc, c.own, e)
	}
	if node.Kind != yaml.SequenceNode {
		return
	}
	for _, item := range items(node) {
		if item.Kind == yaml.ScalarNode {
			name, value, assigned := strings.Cut(item.Value, "=")
			e := newVariable(value, t.doc.place(item.Line, name, snapshot.SyntaxProperties))
			if !assigned {
				e.opaque = fromOutside
			}
			t.addVariable(t.doc, c.own, e)
			continue
		}
		name, value, from := field(item, "name"), field(item, "value"), field(item, "valueFrom")
		e := newVariable(scalar(value), t.doc.place(item.Line, name.Value, snapshot.SyntaxEnvList))
		e.place.Continued, e.heldAt = max(0, t.doc.line(max(name.Line, value.Line))-e.place.Line), t.filledBy[value]
		if ref := field(from, "configMapKeyRef"); ref.Kind == yaml.MappingNode {
			c.keyRefs[e] = reference{kindConfigMap, field(ref, "name").Value, field(ref, "key").Value}
			e.opaque = "the ConfigMap " + field(ref, "name").Value
		} else if from.Kind != 0 || isTemplate(value) {
			e.opaque = name.Value
		}
		t.addVariable(t.doc, c.own, e)
	}
}

var (
	javaOptions = regexp.MustCompile(`^(\w*_)?(OPTS|OPTIONS|ARGS)(_APPEND)?$`)
	option      = regexp.MustCompile(`(?:^|\s)(--|-D)([\w\-]+\.[\w.\-\[\]]+)=("[^"]*"|'[^']*'|\S*)`)
)

// addVariable adds a variable, and the settings that some variables carry inside.
func (r *reader) addVariable(doc document, to *source, e *entry) {
	if len(e.place.Key) > maxKeyBytes {
		return
	}
	r.add(to, e)
	switch {
	case e.place.Key == "SPRING_APPLICATION_JSON" && strings.HasPrefix(strings.TrimSpace(e.value), "{"):
		inner := r.load(document{
			file: doc.file, text: e.value, format: formatJSON,
			linesBefore: e.place.Line - 1, oneLine: true, embedding: doc.embedding + 1,
		})
		for _, e := range inner.entries {
			r.add(to, e)
		}
	case javaOptions.MatchString(e.place.Key):
		r.addOptions(to, e.value, snapshot.Place{File: e.place.File, Line: e.place.Line, Syntax: snapshot.SyntaxProperties})
	}
}

// addOptions adds the --key=value and -Dkey=value of a command line. They override variables.
func (r *reader) addOptions(to *source, commandLine string, at snapshot.Place) {
	for _, match := range option.FindAllStringSubmatch(commandLine, maxEntries+1) {
		at.Key, at.Shared = match[1]+match[2], match[0] != commandLine
		e := &entry{value: strings.Trim(match[3], `"'`), place: at, flat: true, lead: match[1]}
		e.setPath(splitKey(match[2]))
		r.add(to, e)
	}
}
