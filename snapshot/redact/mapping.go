package redact

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// mappingVersion is the format of a saved mapping.
const mappingVersion = 1

type mapping struct {
	Version int `json:"mapping_version"`
	// Names has the real name behind each alias.
	Names map[string]string `json:"names"`
}

// Mapping gives the real name behind each alias, as JSON.
func (n *Names) Mapping() ([]byte, error) {
	saved := mapping{mappingVersion, map[string]string{}}
	for k, numbers := range n.numbers {
		for name, number := range numbers {
			saved.Names[string(k)+"-"+number] = name
		}
	}
	data, err := json.MarshalIndent(saved, "", "  ")
	return append(data, '\n'), err
}

var aliasForm = regexp.MustCompile(`^([a-z]+)-((?:\d+\.)*0*[1-9]\d*)$`)

// ParseMapping reads what [Names.Mapping] gave. Its errors are clauses about "it", the file.
func ParseMapping(data []byte) (*Names, error) {
	var saved mapping
	if err := json.Unmarshal(data, &saved); err != nil || saved.Version != mappingVersion {
		return nil, errors.New("it is not one that --redact-map wrote")
	}
	n, latest := new(Names), map[kind]string{}
	for _, alias := range slices.Sorted(maps.Keys(saved.Names)) {
		parts, name := aliasForm.FindStringSubmatch(alias), saved.Names[alias]
		if parts == nil {
			return nil, fmt.Errorf("it has been altered: %q is not an alias", alias)
		}
		k := kind(parts[1])
		if slices.Contains(sortedKinds, k) && name <= latest[k] {
			return nil, fmt.Errorf("it has been altered: the names of kind %s no longer sort as their aliases do", k)
		}
		latest[k] = name
		n.set(k, name, parts[2])
	}
	return n, nil
}
