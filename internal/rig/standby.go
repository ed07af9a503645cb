package rig

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vacancy/vacancy/pkg/dev/servers"
)

// BackUp returns a copy of the cluster, which has yet to be started.
func (db *Database) BackUp(port int, options ...string) *servers.Postgres {
	from := db.Cluster
	dir := filepath.Join(db.t.TempDir(), "copy")
	backup := &servers.Postgres{Bin: from.Bin, Dir: dir, Port: port, Settings: from.Settings}
	Must(db.t, os.Mkdir(dir, 0o700))
	CopyDir(db.t, from.Passfile(), backup.Passfile())
	db.t.Cleanup(func() {
		if backup.Child != nil {
			Must(db.t, backup.Stop(syscall.SIGQUIT))
		}
	})
	passfile, err := os.ReadFile(from.Passfile())
	Must(db.t, err)
	cmd := exec.Command(filepath.Join(from.Bin, "pg_basebackup"), append(options, "--checkpoint=fast", "--no-sync", "--no-manifest",
		"-D", backup.Data(), "-h", "127.0.0.1", "-p", fmt.Sprint(from.Port), "-U", "postgres")...)
	cmd.Env = append(os.Environ(), "PGPASSWORD="+strings.TrimSpace(strings.Split(string(passfile), ":")[4]))
	if out, err := cmd.CombinedOutput(); err != nil {
		db.t.Fatalf("pg_basebackup: %v: %s", err, out)
	}
	db.giveToServer(backup.Data())
	return backup
}

// giveToServer gives a file or a tree to the user that db's server runs as.
func (db *Database) giveToServer(root string) {
	info, err := os.Stat(db.Cluster.Data())
	Must(db.t, err)
	owner := info.Sys().(*syscall.Stat_t)
	Must(db.t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}))
}

// StartCopy starts a BackUp. With --write-recovery-conf it is a streaming standby.
func (db *Database) StartCopy(port int, options ...string) *Database {
	cluster := db.BackUp(port, options...)
	Must(db.t, cluster.Start(context.Background()))
	return Connect(db.t, cluster, db.Name)
}

// StartStandbyUnder starts a streaming standby that has further settings.
func (db *Database) StartStandbyUnder(port int, settings ...string) *Database {
	cluster := db.BackUp(port, "--write-recovery-conf")
	cluster.Settings = slices.Concat(cluster.Settings, settings)
	Must(db.t, cluster.Start(context.Background()))
	return Connect(db.t, cluster, db.Name)
}

// CarriesOverPromotion reports whether db's version of Postgres lets a filter outlive a change of timeline.
func (db *Database) CarriesOverPromotion() bool {
	return Value[bool](db, "SELECT current_setting('server_version_num')::int >= 160000")
}

// NewUnrelatedCluster is NewCluster with a system identifier of its own. All others are copies of one cluster.
func NewUnrelatedCluster(t testing.TB) *Database {
	t.Helper()
	cluster := newCluster(filepath.Join(t.TempDir(), "postgres"), Port(t))
	Must(t, cluster.Start(context.Background()))
	t.Cleanup(func() { Must(t, cluster.Stop(syscall.SIGQUIT)) })
	return Connect(t, cluster, "postgres")
}

// AwaitReplay waits until a standby has all that db has committed.
func (db *Database) AwaitReplay(standby *Database) {
	flushed := Value[string](db, "SELECT pg_current_wal_flush_lsn()::text")
	standby.Await("the standby to catch up", "SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn", flushed)
}

// URLWith returns db's URL, with the other servers as further hosts.
func (db *Database) URLWith(others ...*Database) string {
	hosts := []string{Address(db.Cluster.Port)}
	for _, other := range others {
		hosts = append(hosts, Address(other.Cluster.Port))
	}
	return strings.Replace(db.URL, hosts[0], strings.Join(hosts, ","), 1)
}

// Pooler starts PgBouncer in front of db, in transaction mode, and returns its URL.
func (db *Database) Pooler() (_ *Process, url string) {
	db.t.Helper()
	path, err := exec.LookPath("pgbouncer")
	if err != nil {
		path = "/usr/sbin/pgbouncer" // Debian's, which is off an ordinary user's PATH
	}
	port, config := Port(db.t), filepath.Join(db.t.TempDir(), "pgbouncer.ini")
	server := db.Config().ConnConfig
	text := fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%d user=%s password=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"+
		"listen_port = %d\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 2\nserver_login_retry = 1\n",
		server.Port, server.User, server.Password, port)
	if os.Geteuid() == 0 {
		text += "user = nobody\n"
	}
	Must(db.t, os.WriteFile(config, []byte(text), 0o600))
	pooler := NewProcess(db.t, path, []string{config}, Listening(port))
	pooler.Start()
	return pooler, fmt.Sprintf("postgres://any@%s/%s?sslmode=disable", Address(port), db.Name)
}
