package vacancy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/config"
)

// fill gives every field of a struct a value that is not zero.
func fill(structure any) {
	for _, field := range reflect.ValueOf(structure).Elem().Fields() {
		samples := map[reflect.Kind]any{reflect.String: "x", reflect.Bool: true, reflect.Slice: []string{"x"}, reflect.Pointer: new(false)}
		if sample := reflect.ValueOf(cmp.Or(samples[field.Kind()], any(7))); sample.CanConvert(field.Type()) {
			field.Set(sample.Convert(field.Type()))
		}
	}
}

func TestEveryFieldOfTheConfigReachesTheSettingOfItsName(t *testing.T) {
	var given Config
	fill(&given)
	s, err := given.asSettings()
	if err != nil {
		t.Fatal(err)
	}
	settings := config.Fields(&s, &s.Namespaces[0].Policy, &s.Namespaces[0].Tables[0])
	for field, value := range reflect.ValueOf(given).Fields() {
		if slices.Contains([]string{"Reserved", "Namespaces", "DefaultNamespace", "Logger"}, field.Name) {
			continue
		}
		at := slices.IndexFunc(settings, func(f config.Field) bool { return f.Name == field.Name })
		if at < 0 || fmt.Sprint(settings[at].Value) != fmt.Sprint(value) {
			t.Errorf("%s does not reach a setting", field.Name)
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
