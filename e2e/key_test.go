package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/protocol/namekey"
)

// withLocales returns a cluster that has the C library's English and Turkish.
func withLocales(t *testing.T) *rig.Database {
	db := rig.NewCluster(t)
	if runtime.GOOS != "linux" {
		return db
	}
	// Not t.TempDir, which a Postgres running as another user cannot enter.
	dir, err := os.MkdirTemp("", "vacancy-locales-")
	rig.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	rig.Must(t, os.Chmod(dir, 0o755))
	for _, locale := range []string{"en_US", "tr_TR"} {
		if out, err := exec.Command("localedef", "-i", locale, "-f", "UTF-8", filepath.Join(dir, locale+".UTF-8")).CombinedOutput(); err != nil {
			t.Fatalf("compile locale %s: %v: %s", locale, err, out)
		}
	}
	rig.Must(t, db.Cluster.Close())
	db.Cluster.Env = []string{"LOCPATH=" + dir}
	rig.Must(t, db.Cluster.Start(t.Context()))
	return db
}

// Doctor has the server fold every code point. Rules that look at a character's
// neighbours are then tried on random words.
func TestTheKeySplitsNoPairThatPostgresCallsEqual(t *testing.T) {
	t.Parallel()
	cluster := withLocales(t)
	locales := []string{
		"LOCALE 'tr_TR.UTF-8'", "LOCALE_PROVIDER icu ICU_LOCALE 'und'",
		"LOCALE 'en_US.UTF-8'", "LOCALE_PROVIDER icu ICU_LOCALE 'tr'",
		"LOCALE_PROVIDER icu ICU_LOCALE 'lt'", "LOCALE_PROVIDER icu ICU_LOCALE 'el'",
	}
	functions := []string{"lower", "upper"}
	if rig.Value[bool](cluster, "SELECT current_setting('server_version_num')::int >= 180000") {
		locales = append(locales, "LOCALE_PROVIDER builtin BUILTIN_LOCALE 'PG_UNICODE_FAST'", "LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8'")
		functions = append(functions, "casefold")
	}
	for i, locale := range shortened(2, locales) {
		t.Run(locale, func(t *testing.T) {
			name := fmt.Sprint("locale", i)
			cluster.Do("CREATE DATABASE " + name + " TEMPLATE template0 " + locale)
			db := rig.Connect(t, cluster.Cluster, name)
			db.Do("CREATE EXTENSION citext; CREATE TABLE by_citext (name citext PRIMARY KEY)")
			flags := []string{"--column", "name", "--table", "by_citext"}
			for _, f := range functions {
				db.Do(fmt.Sprintf("CREATE TABLE by_%s (name text PRIMARY KEY); CREATE UNIQUE INDEX ON by_%[1]s (%[1]s(name))", f))
				flags = append(flags, "--table", "by_"+f)
				checkWords(t, db, f)
			}
			// Over a thousand characters must have changed, or the locale was not in
			// force. citext folds as lower does, and shares its line.
			agreed := regexp.MustCompile(`ok +filter key +agrees .* on every code point \(the rule changes \d{4}\)`)
			if out := db.Run("doctor", flags...).Want(0).Stdout; len(agreed.FindAllString(out, -1)) != len(functions) {
				t.Errorf("not every rule was tested:\n%s", out)
			}
		})
	}
}

func checkWords(t *testing.T, db *rig.Database, function string) {
	alphabet := []rune("aIiİıJjĮÌ\u0307\u0301\u0300\u0308\u0345ΣσςΑάΉήΐᾳᾼßẞǅŉﬁ '")
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 20_000)
	for i := range words {
		for range 2 + random.IntN(3) {
			words[i] += string(alphabet[random.IntN(len(alphabet))])
		}
	}
	rows, _ := db.Query(t.Context(), "SELECT word, "+function+"(word) FROM unnest($1::text[]) word", words)
	var word, folded string
	_, err := pgx.ForEachRow(rows, []any{&word, &folded}, func() error {
		before, _ := namekey.Append(nil, word)
		if after, _ := namekey.Append(nil, folded); !bytes.Equal(before, after) {
			return fmt.Errorf("%s(%+q) is %+q, but their keys are %q and %q", function, word, folded, before, after)
		}
		return nil
	})
	rig.Must(t, err)
}
