package vacancy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy"
	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/cure"
)

func watching(db *rig.Database, namespace vacancy.NamespaceConfig) vacancy.Config {
	return vacancy.Config{DatabaseURL: db.URL, Name: db.Name, Namespaces: map[string]vacancy.NamespaceConfig{"n": namespace}}
}

// awaitError waits for a check to fail with a cure, and fails the test if the name is available meanwhile.
func awaitError(t *testing.T, checker *vacancy.Checker, name, remedy string) {
	t.Helper()
	rig.Eventually(t, "a check of "+name+" to fail", func() error {
		r, err := checker.Check(t.Context(), name)
		if r.Available {
			t.Fatalf("got %+v", r)
		}
		return rig.Expect(err != nil && strings.Contains(cure.Line(err), remedy), err)
	})
}

func TestKeysStayKeysWhileTheirTableCannotBeDescribed(t *testing.T) {
	const token = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
	db := rig.NewDatabase(t)
	db.Do(`CREATE TABLE revoked (jti uuid PRIMARY KEY, expires_at timestamptz);
		INSERT INTO revoked VALUES ('` + token + `', 'infinity')`)
	checker := open(t, watching(db, keysIn(vacancy.TableConfig{Table: "revoked", Column: "jti", Where: "expires_at > now()"})))
	await(t, checker, strings.ReplaceAll(token, "A", "B"), vacancy.Available, "absent")
	db.Do("ALTER TABLE revoked RENAME expires_at TO ends_at")
	for _, spelling := range []string{token, token, strings.ReplaceAll(token, "-", ""), "{" + token + "}"} {
		awaitError(t, checker, spelling, "expires_at")
	}
	db.Do("ALTER TABLE revoked RENAME ends_at TO expires_at")
	await(t, checker, token, vacancy.Taken, "maybe")
}

func TestANewUniqueIndexWithAnUnknownRuleStopsTheAnswers(t *testing.T) {
	db := rig.NewDatabase(t)
	db.Do("CREATE TABLE t (name text PRIMARY KEY); INSERT INTO t VALUES ('a_b_c')")
	checker := open(t, watching(db, vacancy.NamespaceConfig{Tables: []vacancy.TableConfig{{Table: "t", Column: "name"}}}))
	await(t, checker, "abc", vacancy.Available, "absent")
	db.Do("CREATE UNIQUE INDEX bare ON t (replace(name, '_', ''))")
	rig.Eventually(t, "the check to fail", func() error {
		_, err := checker.Check(t.Context(), "abc")
		return rig.Expect(err != nil && strings.Contains(err.Error(), "bare"), err)
	})
	db.Do("DROP INDEX bare")
	await(t, checker, "abc", vacancy.Available, "absent")
}

func TestARefusalFollowsAColumnThatIsWidenedWhileTheProcessRests(t *testing.T) {
	for _, c := range []struct{ kind, from, to, value string }{
		{"key", "varchar(4)", "varchar(9)", "abcdefg"},
		{"key", "integer", "bigint", "9000000000"},
		{"username", "varchar(4)", "text", "abcdefg"},
	} {
		t.Run(c.kind+" "+c.from, func(t *testing.T) {
			t.Parallel()
			db := rig.NewDatabase(t)
			db.Do("CREATE TABLE t (v " + c.from + " PRIMARY KEY)")
			checker := open(t, watching(db, vacancy.NamespaceConfig{Kind: c.kind, Tables: []vacancy.TableConfig{{Table: "t", Column: "v"}}}))
			r, err := checker.Check(t.Context(), c.value)
			rig.Must(t, errors.Join(err, rig.Expect(r.Status == vacancy.Invalid, r)))
			db.Do(fmt.Sprintf("ALTER TABLE t ALTER v TYPE %s; INSERT INTO t VALUES ('%s')", c.to, c.value))
			time.Sleep(2 * time.Second) // for which a reading of the catalogs may be believed
			if r, err := checker.Check(t.Context(), c.value); r.Status == vacancy.Invalid || r.Available {
				t.Errorf("got %+v, %v", r, err)
			}
		})
	}
}
