package redact

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/kdoctor/kdoctor/snapshot"
)

// Learn gives every name in a snapshot its alias.
func (n *Names) Learn(s *snapshot.Snapshot) { n.learn(s) }

// learn gives what becomes of each text, by its treatment.
func (n *Names) learn(s *snapshot.Snapshot) map[treatment]map[string]string {
	texts := map[treatment]map[string]string{}
	walker{visit: func(how treatment, text reflect.Value) {
		if texts[how] == nil {
			texts[how] = map[string]string{}
		}
		texts[how][text.String()] = ""
	}}.walk(s)

	for _, how := range slices.Sorted(maps.Keys(texts)) {
		treatAll := func() {
			for _, text := range slices.Sorted(maps.Keys(texts[how])) {
				texts[how][text] = n.treat(how, text)
			}
		}
		n.together(treatAll)
		treatAll()
	}
	return texts
}

// Snapshot gives a copy of a snapshot with aliases for its names.
func (n *Names) Snapshot(s *snapshot.Snapshot) *snapshot.Snapshot {
	texts, redacted := n.learn(s), *s
	walker{copies: true, visit: func(how treatment, text reflect.Value) { text.SetString(texts[how][text.String()]) }}.walk(&redacted)

	// Only the prefix of a Connect group can upset an order.
	slices.SortFunc(redacted.Groups, func(a, b snapshot.Group) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(redacted.Log.Groups, func(a, b snapshot.LogGroup) int { return cmp.Compare(a.Name, b.Name) })
	slices.Sort(redacted.Named)
	return &redacted
}

// A walker visits all the text in a snapshot. It goes by reflection, so that the
// text of a field that nobody has classified is hidden rather than passed on.
type walker struct {
	visit func(how treatment, text reflect.Value)
	// copies makes it replace each list, map and pointer on the way by a copy, so
	// that the original, whose parts may be shared, is left as it was.
	copies bool
	plans  map[reflect.Type][]plannedField
}

// plannedField is a field that holds text, however deep.
type plannedField struct {
	index int
	how   treatment
}

func (w walker) walk(s *snapshot.Snapshot) {
	w.plans = map[reflect.Type][]plannedField{}
	w.value(reflect.ValueOf(s).Elem(), unclassified, "")
}

// value visits the text in v. Setting is the name of the setting that v lies within, if any.
func (w walker) value(v reflect.Value, how treatment, setting string) {
	switch v.Kind() {
	case reflect.String:
		if how == asValue {
			how = cmp.Or(namingSettings[setting], asWords)
		}
		w.visit(how, v)
	case reflect.Struct:
		if ignored, ok := reflect.TypeAssert[*snapshot.IgnoredKey](v.Addr()); ok {
			setting = ignored.Meant
		}
		for _, field := range w.plan(v.Type()) {
			w.value(v.Field(field.index), cmp.Or(how, field.how), setting)
		}
	case reflect.Slice, reflect.Array:
		if w.copies && v.Kind() == reflect.Slice && v.Len() > 0 {
			v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		}
		for i := range v.Len() {
			w.value(v.Index(i), how, setting)
		}
	case reflect.Pointer:
		if v.IsNil() {
			return
		}
		if w.copies {
			v.Set(copyOf(v.Elem()).Addr())
		}
		w.value(v.Elem(), how, setting)
	case reflect.Map:
		copied := reflect.MakeMap(v.Type())
		for key, entry := range v.Seq2() {
			entry = copyOf(entry)
			w.value(entry, how, key.String())
			copied.SetMapIndex(key, entry)
		}
		if w.copies && !v.IsNil() {
			v.Set(copied)
		}
	default:
	}
}

func copyOf(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// plan leaves out the fields without text, which are most of a snapshot.
func (w walker) plan(t reflect.Type) []plannedField {
	plan, planned := w.plans[t]
	if !planned {
		for field := range t.Fields() {
			if how := fields[t.Name()+"."+field.Name]; how != harmless && field.IsExported() && holdsText(field.Type) {
				plan = append(plan, plannedField{field.Index[0], how})
			}
		}
		w.plans[t] = plan
	}
	return plan
}

func holdsText(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Array, reflect.Pointer, reflect.Map:
		return holdsText(t.Elem())
	case reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(field reflect.StructField) bool { return holdsText(field.Type) })
	default:
		return t.Kind() == reflect.String
	}
}
