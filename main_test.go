package vacancy_test

import (
	"os"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

const usersSQL = `CREATE TABLE users (id serial PRIMARY KEY, username varchar(40) NOT NULL);
	CREATE UNIQUE INDEX ON users (lower(username)); INSERT INTO users (username) VALUES ('Alice')`

// The examples run against a real database.
func TestMain(m *testing.M) {
	os.Exit(rig.MainWith(m, func(t testing.TB) {
		db := rig.NewCluster(t)
		db.Do(usersSQL)
		rig.Must(t, os.Setenv("DATABASE_URL", db.URL))
	}))
}
