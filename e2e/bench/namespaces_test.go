package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func BenchmarkNamespaces(b *testing.B) {
	db := filled(b, 100_000)
	serve := func(name string, namespaces int) *contender {
		c, config := &contender{name: name}, filepath.Join(b.TempDir(), "vacancy.toml")
		var text string
		for i := range namespaces {
			table := fmt.Sprint(name, i)
			db.Do(fmt.Sprintf("CREATE TABLE %s (LIKE users INCLUDING ALL); INSERT INTO %[1]s SELECT * FROM users", table))
			db.Do("VACUUM (ANALYZE) " + table)
			text += fmt.Sprintf("[[namespaces.%s.tables]]\ntable = %[1]q\ncolumn = \"username\"\n", table)
			c.queries = append(c.queries, "namespace="+table)
		}
		rig.Must(b, os.WriteFile(config, []byte(text), 0o600))
		c.server = db.Serve("--config", config, "--name", name)
		c.url = c.server.API + "/v1/check"
		awaitLong(b, c.server, c.queries[0])
		return c
	}
	four := serve("four", 4)
	senders := rig.Value[int](db, "SELECT count(*) FROM pg_stat_replication")
	one := serve("one", 1)
	taken := rig.Value[[]string](db, "SELECT array_agg(username) FROM users")
	for range 3 { // the target is close to the noise
		race(b, taken, 0, one, four)
	}
	figures, targets := newFigures("Namespaces", one, four), newTargets()
	targets.atLeast("four ÷ one", four.over(one), 0.95)
	targets.add("WAL senders for four", fmt.Sprint(senders), "1", senders == 1)
	show(figures, targets.figures)
	targets.print()
}
