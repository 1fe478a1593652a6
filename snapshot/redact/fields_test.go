package redact

import (
	"reflect"
	"slices"
	"testing"

	"github.com/kdoctor/kdoctor/snapshot"
)

// TestEveryTextIsClassified fails when the snapshot gains a field that can hold text.
func TestEveryTextIsClassified(t *testing.T) {
	met := map[string]bool{}
	var inspect func(field string, of reflect.Type)
	inspect = func(field string, of reflect.Type) {
		switch of.Kind() {
		case reflect.String:
			t.Errorf("%s can hold a name: say in fields.go how it is redacted, or that it is harmless", field)
		case reflect.Interface, reflect.Uint8:
			t.Errorf("%s can hold text that cannot be redacted", field)
		case reflect.Map:
			if of.Key().Kind() == reflect.String && !slices.Contains([]string{"ConsumerConfig.Settings", "LogGroup.Totals"}, field) {
				t.Errorf("the keys of %s are not redacted; if they are from a fixed set, list it here", field)
			}
			inspect(field, of.Elem())
		case reflect.Slice, reflect.Array, reflect.Pointer:
			inspect(field, of.Elem())
		case reflect.Struct:
			for inner := range of.Fields() {
				name := of.Name() + "." + inner.Name
				if met[name] = true; fields[name] == unclassified {
					inspect(name, inner.Type)
				}
			}
		default:
		}
	}
	inspect("", reflect.TypeFor[snapshot.Snapshot]())
	for name := range fields {
		if !met[name] {
			t.Errorf("the snapshot has no field %s", name)
		}
	}
}

func TestAnUnclassifiedTextIsHidden(t *testing.T) {
	delete(fields, "Cluster.ID")
	t.Cleanup(func() { fields["Cluster.ID"] = asCluster })
	if id := new(Names).Snapshot(&snapshot.Snapshot{Cluster: snapshot.Cluster{ID: "acme"}}).Cluster.ID; id != "name-1" {
		t.Errorf("the id is %q", id)
	}
}
