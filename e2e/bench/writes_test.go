package bench

import (
	"context"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
)

func commitEvenly(ctx context.Context, db *rig.Database, rate float64, length time.Duration) error {
	began := time.Now()
	for i := range int(rate * length.Seconds()) {
		time.Sleep(time.Until(began.Add(time.Duration(float64(i) / rate * float64(time.Second)))))
		if _, err := db.Exec(ctx, "INSERT INTO events VALUES ($1)", i); err != nil {
			return err
		}
	}
	return nil
}

// BenchmarkCPUWrites sets a cluster that Vacancy watches against one that only takes the same writes, to a table that is not published.
func BenchmarkCPUWrites(b *testing.B) {
	const freeShare = 0.9
	l := newLab(b)
	plain, watched, unwatched := l.plain(), l.serve("Awake"), &subject{db: warmCopy(b, l.original)}
	plain.rate = 100
	for _, s := range []*subject{watched, unwatched} {
		s.db.Do("CREATE TABLE events (id int)")
	}
	l.settle()
	figures := newTable("Commits a second", "Vacancy costs Postgres, in queries a second", "Break-even, checks a second", "`doctor` estimates")
	for _, commits := range []float64{0, 10, 100, 1000} {
		watched.writes, unwatched.writes = commits, commits
		l.measure(busyWindow, plain, watched, unwatched)
		queries := (watched.cpu - unwatched.cpu) / (plain.cpu / plain.rate)
		figures.row(whole(commits), whole(queries), whole(queries/freeShare), whole(doctor.BreakEven(commits)))
	}
	l.publish("writes", figures)
}
