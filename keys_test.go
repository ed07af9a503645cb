package vacancy_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vacancy/vacancy"
	"github.com/vacancy/vacancy/internal/rig"
)

func keysIn(tables ...vacancy.TableConfig) vacancy.NamespaceConfig {
	return vacancy.NamespaceConfig{Kind: "key", Tables: tables}
}

// keyValues generates, for each type, values as Postgres prints them.
func keyValues() map[string]*rapid.Generator[string] {
	integers := func(bits int) *rapid.Generator[string] {
		return rapid.Map(rapid.Int64Range(-1<<(bits-1), 1<<(bits-1)-1), func(n int64) string { return strconv.FormatInt(n, 10) })
	}
	uuids := rapid.StringMatching(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	someBytes := rapid.Map(rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.SliceOfN(rapid.Byte(), 2048, 2048)),
		func(b []byte) string { return `\x` + hex.EncodeToString(b) })
	return map[string]*rapid.Generator[string]{
		"uuid": uuids, "token": uuids, "smallint": integers(16), "integer": integers(32), "bigint": integers(64), "bytea": someBytes, "digest": someBytes,
		"text": rapid.OneOf(rapid.StringMatching(`[^\x00]*`), rapid.StringMatching(`[ -~]{1000}[ -~]{1000}`)), "varchar(6)": rapid.StringMatching(`[aA é]{0,6}`),
		"char(6)": rapid.StringMatching(`[aA é]{0,6}`), "citext": rapid.StringMatching(`[a-cA-CßİıΣς.]{0,9}`), "caseless": rapid.StringMatching(`0x[0-9a-fA-F]{40}`),
	}
}

// respellings returns other ways in which one might write a value, of which Postgres reads some as the same.
func respellings(value string) []string {
	bare := strings.ReplaceAll(value, "-", "")
	n, _ := strconv.ParseInt(value, 10, 64)
	return []string{
		value, strings.ToUpper(value), strings.ToLower(value), " " + value, value + " ", "{" + value + "}", "{" + bare + "}", bare, "+" + value, "00" + value,
		fmt.Sprintf("%#x", n), fmt.Sprintf("%+05d", n), `\x` + strings.ToUpper(strings.TrimPrefix(value, `\x`)),
		strings.ToValidUTF8(bare[:min(4, len(bare))]+"-"+bare[min(4, len(bare)):], ""),
	}
}

func TestNoSpellingOfAStoredKeyIsAvailable(t *testing.T) {
	for _, output := range []string{"hex", "escape"} {
		t.Run(output, func(t *testing.T) {
			t.Parallel()
			db, config := rig.NewDatabase(t), vacancy.Config{Namespaces: map[string]vacancy.NamespaceConfig{}}
			db.Do(fmt.Sprintf(`ALTER DATABASE %s SET bytea_output = %s; CREATE DOMAIN token AS uuid; CREATE DOMAIN digest AS bytea;
				CREATE EXTENSION citext; CREATE DOMAIN caseless AS text;
				CREATE FUNCTION same(spelling text, value text, type text) RETURNS bool LANGUAGE plpgsql AS $$ DECLARE same bool; BEGIN
				  EXECUTE format('SELECT $1::%%1$s = $2::%%1$s', type) INTO same USING spelling, value; RETURN same;
				EXCEPTION WHEN data_exception THEN RETURN false; END $$`, db.Name, output))
			stored, seed := map[string][]string{}, int(rig.Seeds(t, 1)[0]%1e6)
			table := func(ofType string) string { return "of_" + strings.TrimSuffix(ofType, "(6)") }
			insert := func() {
				for ofType, values := range keyValues() {
					for range 15 {
						seed++
						stored[ofType] = append(stored[ofType], values.Example(seed))
						db.Do(fmt.Sprintf("INSERT INTO %s (k) VALUES ($1::text::%s)", table(ofType), ofType), values.Example(seed))
					}
				}
			}
			for ofType := range keyValues() {
				db.Do(fmt.Sprintf("CREATE TABLE %s (id serial PRIMARY KEY, k %s); CREATE INDEX ON %[1]s (k)", table(ofType), ofType))
				config.Namespaces[table(ofType)] = keysIn(vacancy.TableConfig{Table: table(ofType), Column: "k", Match: map[string]string{"caseless": "lower"}[ofType]})
			}
			insert() // to be scanned
			config.DatabaseURL, config.Name = db.URL, db.Name
			checker := open(t, config)
			rig.Must(t, checker.WaitForFilter(t.Context()))
			insert() // to be streamed
			db.Do("INSERT INTO of_text (k) VALUES ('the last')")
			await(t, checker, "the last", vacancy.Taken, "maybe", vacancy.Namespace("of_text"))

			for ofType, values := range stored {
				for _, value := range values {
					const reading = "SELECT array_agg(s) FROM unnest($1::text[]) s WHERE same(s, $2, $3)"
					spellings := rig.Value[[]string](db, reading, respellings(value), value, strings.Replace(ofType, "caseless", "citext", 1))
					if strings.HasPrefix(value, `\x`) && ofType != "text" {
						spellings = append(spellings, value[2:], "0x"+value[2:])
					}
					rig.Eventually(t, "the filter to answer", func() error {
						results, err := checker.CheckAll(t.Context(), spellings, vacancy.Namespace(table(ofType)))
						rig.Must(t, err)
						for i, r := range results {
							if r.Available || i == 0 && r.Status != vacancy.Taken {
								t.Fatalf("%s %.80q got %.200v", ofType, value, fmt.Sprint(r))
							}
						}
						return rig.Expect(results[0].Reason == "maybe", results[0].Reason)
					})
				}
			}
		})
	}
}

func TestKeysAreComparedWholeAndKeptSecret(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(`ALTER DATABASE ` + db.Name + ` SET bytea_output = escape; CREATE TABLE hashes (hash bytea PRIMARY KEY);
		CREATE TABLE codes (tenant int, code varchar(20), expires_at timestamptz, PRIMARY KEY (tenant, code));
		CREATE TABLE small (n smallint PRIMARY KEY); CREATE TABLE large (n int PRIMARY KEY); INSERT INTO large VALUES (70000)`)
	dir := t.TempDir()
	checker := open(t, vacancy.Config{DatabaseURL: db.URL, Name: db.Name, DataDir: dir, RememberTaken: 100, Namespaces: map[string]vacancy.NamespaceConfig{
		"hashes":  keysIn(vacancy.TableConfig{Table: "hashes", Column: "hash"}),
		"codes":   keysIn(vacancy.TableConfig{Table: "codes", Column: "code", ScopeColumn: "tenant", Where: "expires_at > now()"}),
		"numbers": keysIn(vacancy.TableConfig{Table: "small", Column: "n"}, vacancy.TableConfig{Table: "large", Column: "n"}),
	}})
	rig.Must(t, checker.WaitForFilter(t.Context()))
	db.Do(`INSERT INTO hashes VALUES ('\x00ff'); INSERT INTO codes VALUES (1, 'a-secret-code', 'infinity'), (1, 'expired', '-infinity')`)
	codes, hashes, numbers := []vacancy.Option{vacancy.Namespace("codes"), vacancy.Scope("1")}, vacancy.Namespace("hashes"), vacancy.Namespace("numbers")
	await(t, checker, "a-secret-code", vacancy.Taken, "maybe", codes...)
	await(t, checker, "expired", vacancy.Available, "maybe", codes...)
	for _, other := range []string{"A-secret-code", " a-secret-code", ""} {
		await(t, checker, other, vacancy.Available, "absent", codes...)
	}
	await(t, checker, "a-secret-code", vacancy.Available, "absent", codes[0], vacancy.Scope("2"))
	await(t, checker, strings.Repeat("x", 21), vacancy.Invalid, "too_long", codes...)
	await(t, checker, "070000", vacancy.Taken, "remembered", numbers)
	await(t, checker, "3000000000", vacancy.Invalid, "type", numbers)
	await(t, checker, "00FF", vacancy.Taken, "remembered", hashes)
	db.Do("DELETE FROM hashes")
	await(t, checker, "00FF", vacancy.Available, "maybe", hashes)

	if has, err := checker.Has(t.Context(), "0", hashes); !has || !errors.Is(err, vacancy.ErrInvalid) {
		t.Errorf("half a byte got %t, %v", has, err)
	}
	if has, err := checker.Has(t.Context(), "00", hashes); has || err != nil {
		t.Errorf("an absent key got %t, %v", has, err)
	}
	rig.Must(t, checker.Close())
	if has, err := checker.Has(t.Context(), "00", hashes); !has || err == nil {
		t.Errorf("after Close, got %t, %v", has, err)
	}
	rig.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if stream, _ := os.ReadFile(path); bytes.Contains(stream, []byte("a-secret-code")) {
			t.Errorf("%s holds a key", path)
		}
		return err
	}))
}

func TestAKeyFollowsItsColumnToAnotherType(t *testing.T) {
	t.Parallel()
	const capitals = "AAAAAAAA-AAAA-AAAA-AAAA-AAAAAAAAAAAA"
	db := rig.NewDatabase(t)
	db.Do("CREATE TABLE t (k text PRIMARY KEY); INSERT INTO t VALUES (lower('" + capitals + "'))")
	checker := open(t, vacancy.Config{DatabaseURL: db.URL, Name: db.Name, Kind: "key", Table: "t", Column: "k"})
	await(t, checker, capitals, vacancy.Available, "absent")
	db.Do("ALTER TABLE t ALTER k TYPE uuid USING k::uuid")
	await(t, checker, capitals, vacancy.Taken, "maybe")
	await(t, checker, "text", vacancy.Invalid, "type")
}

func TestWhatKeysCannotHaveIsRefused(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do("CREATE TABLE t (id uuid PRIMARY KEY, day date)")
	for cause, config := range map[string]vacancy.Config{
		"--min-length is a rule for names": {Kind: "key", Column: "id", MinLength: 2},
		"--lookalikes is a rule for names": {Kind: "key", Column: "id", Lookalikes: []string{"letters"}},
		"which has no case":                {Kind: "key", Column: "id", Match: "lower"},
		"has type date":                    {Kind: "key", Column: "day"},
		"or give --kind key":               {Column: "id"},
	} {
		config.DatabaseURL, config.Name, config.Table = db.URL, db.Name, "t"
		if _, err := vacancy.Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
