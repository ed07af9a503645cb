package vacancy

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/config"
)

// leftOut reports whether a setting, or a group that it is in, is tagged library:"no".
func leftOut(group reflect.Type, f config.Field) bool {
	for depth := range f.Index {
		if group.FieldByIndex(f.Index[:depth+1]).Tag.Get("library") == "no" {
			return true
		}
	}
	return false
}

// wantMapped checks that each setting of Group reaches it from a field of Given, or is left out on purpose.
func wantMapped[Group, Given any](t *testing.T) (names []string) {
	for i, f := range config.Fields(new(Group)) {
		var given Given
		field := reflect.ValueOf(&given).Elem().FieldByName(f.Name)
		wanted := !leftOut(reflect.TypeFor[Group](), f) && (f.IsFlag() || reflect.TypeFor[Given]() != reflect.TypeFor[Config]())
		if field.IsValid() != wanted {
			t.Errorf(`%s needs either a field in %T or the tag library:"no"`, f.Key, given)
		}
		if !field.IsValid() {
			continue
		}
		sample := reflect.ValueOf(map[reflect.Kind]any{reflect.String: "x", reflect.Bool: true, reflect.Slice: []string{"x"}, reflect.Pointer: new(false)}[field.Kind()])
		if !sample.IsValid() {
			sample = reflect.ValueOf(7)
		}
		field.Set(sample.Convert(field.Type()))
		got := config.Fields(new(adopt[Group](given)))[i].Value
		if fmt.Sprint(got) != fmt.Sprint(field) {
			t.Errorf("%T.%s is %v, and became %v", given, f.Name, field, got)
		}
		names = append(names, f.Name)
	}
	return names
}

func TestEachSettingIsMappedOrLeftOutOnPurpose(t *testing.T) {
	for config, mapped := range map[reflect.Type][]string{
		reflect.TypeFor[Config](): slices.Concat(
			wantMapped[config.Settings, Config](t), wantMapped[config.Policy, Config](t), wantMapped[config.Table, Config](t),
			[]string{"Reserved", "Namespaces", "DefaultNamespace", "Logger"}),
		reflect.TypeFor[NamespaceConfig](): append(wantMapped[config.Policy, NamespaceConfig](t), "Reserved", "Tables"),
		reflect.TypeFor[TableConfig]():     wantMapped[config.Table, TableConfig](t),
	} {
		for field := range config.Fields() {
			if !slices.Contains(mapped, field.Name) {
				t.Errorf("%s.%s sets nothing", config, field.Name)
			}
		}
	}
}

func TestTheLibraryIsValidatedAsServeIs(t *testing.T) {
	for want, config := range map[string]Config{
		"--audit-rate 2 is not between 0 and 1":            {AuditRate: 2},
		"--nats-cert and --nats-key must be used together": {NATSCert: "cert.pem"},
		"--reserved-field describes a file":                {ReservedField: "login"},
		`namespaces.a.kind: kind "fax" is not one of`: {
			Namespaces: map[string]NamespaceConfig{"a": {Kind: "fax", Tables: []TableConfig{{Table: "t", Column: "c"}}}},
		},
	} {
		config.DatabaseURL = "postgres://db"
		if _, err := config.settings(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if got, err := (Config{DatabaseURL: "postgres://db", AuditRate: -1}).settings(); err != nil || got.AuditRate != 0 {
		t.Errorf("a negative rate became %g, %v", got.AuditRate, err)
	}
}
