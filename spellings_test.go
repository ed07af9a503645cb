package vacancy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy"
	"github.com/vacancy/vacancy/internal/rig"
)

func TestAnAddressIsTakenInAnySpellingOfItsDomain(t *testing.T) {
	db := rig.NewDatabase(t)
	db.Do(`CREATE TABLE users (id int PRIMARY KEY, email text UNIQUE);
		INSERT INTO users VALUES (1, 'ute@Müller.example'), (2, 'uwe@XN--mller-kva.example'), (3, 'Ann@EXAMPLE.com'), (4, 'Bob@example.com')`)
	emails := vacancy.NamespaceConfig{Kind: "email", Tables: []vacancy.TableConfig{{Table: "users", Column: "email", IDColumn: "id"}}}
	checker := open(t, vacancy.Config{
		DatabaseURL: db.URL, Name: db.Name, RememberTaken: 100, Namespaces: map[string]vacancy.NamespaceConfig{"emails": emails},
	})
	for name, id := range map[string]string{
		"ute@xn--mller-kva.example": "1", "uwe@MÜLLER.example": "2", "Ann@example.com": "3", "Bob@EXAMPLE.com": "4",
	} {
		await(t, checker, name, vacancy.Taken, "remembered")
		await(t, checker, name, vacancy.Taken, "requested", vacancy.MaxStaleness(0))
		await(t, checker, name, vacancy.Available, "maybe", vacancy.Exclude(id))
		db.Do("DELETE FROM users WHERE id = " + id)
		await(t, checker, name, vacancy.Available, "maybe")
	}
	await(t, checker, "eva@müller.example", vacancy.Available, "absent")
	allocations := testing.AllocsPerRun(10_000, func() {
		_, err := checker.Check(t.Context(), "Free@example.com", vacancy.MaxStaleness(time.Hour))
		rig.Must(t, err)
	})
	if allocations != 0 && !rig.Racing() {
		t.Errorf("a plain address costs %g allocations", allocations)
	}
}

func TestARowKeepsItsOwnNameThoughThePolicyNowRefusesIt(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(`CREATE TABLE users (id int PRIMARY KEY, name text, gone bool); CREATE INDEX ON users (lower(name));
		INSERT INTO users VALUES (1, 'ann'), (2, 'support'), (3, 'jo'), (4, 'al'), (5, 'AL'), (6, E'a\tb c'), (7, repeat('x', 1021));
		INSERT INTO users VALUES (8, 'ed', true)`)
	checker := open(t, vacancy.Config{
		DatabaseURL: db.URL, Name: db.Name, Table: "users", Column: "name", IDColumn: "id", Match: "lower", Where: "gone IS NULL",
		MinLength: 3, Reserved: []string{"support"}, RememberTaken: 100, MaxStaleness: time.Hour,
	})
	rig.Must(t, checker.WaitForFilter(t.Context()))
	names := []string{"ann", "support", "Support", " support", "jo", "al", "a\tb c", strings.Repeat("x", 1021), "ed", "jo\x00", "jo\xff", ""}
	own := map[string]string{"1": "ann", "2": "support", "3": "jo", "6": "a\tb c"}
	for _, bound := range []time.Duration{time.Hour, 0} {
		plain, err := checker.CheckAll(t.Context(), names, vacancy.MaxStaleness(bound))
		rig.Must(t, err)
		for _, id := range strings.Fields("1 2 3 4 5 6 7 8 9") {
			results, err := checker.CheckAll(t.Context(), names, vacancy.MaxStaleness(bound), vacancy.Exclude(id))
			rig.Must(t, err)
			for i, r := range results {
				status, detail := plain[i].Status, plain[i].Detail
				if name, has := own[id]; has && name == r.Name {
					status, detail = vacancy.Available, ""
				}
				if plain[i].Available || r.Status != status || r.Detail != detail || r.Available != (status == vacancy.Available) {
					t.Errorf("leaving out row %s got %+v, want %s", id, r, status)
				}
			}
		}
	}
}
