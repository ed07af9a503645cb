package pgurl_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/pgurl"
)

type identity struct {
	t *testing.T
	*x509.Certificate
	key *ecdsa.PrivateKey
}

// issue makes a certificate for 127.0.0.1 that may sign others. With no issuer it is a root.
func issue(t *testing.T, name string, issuer *identity) *identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	made := &identity{t, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
	}, key}
	if issuer == nil {
		issuer = made
	}
	der, err := x509.CreateCertificate(rand.Reader, made.Certificate, issuer.Certificate, key.Public(), issuer.key)
	rig.Must(t, err)
	made.Certificate, err = x509.ParseCertificate(der)
	rig.Must(t, err)
	return made
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (i *identity) pem() string { return encode("CERTIFICATE", i.Raw) }

func (i *identity) keyPEM() string {
	der, err := x509.MarshalPKCS8PrivateKey(i.key)
	rig.Must(i.t, err)
	return encode("PRIVATE KEY", der)
}

// list returns a revocation list that is due for renewal after life.
func (i *identity) list(life time.Duration, revoked ...*identity) string {
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now().Add(-time.Hour), NextUpdate: time.Now().Add(life)}
	for _, r := range revoked {
		entry := x509.RevocationListEntry{SerialNumber: r.SerialNumber, RevocationTime: list.ThisUpdate}
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, entry)
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, i.Certificate, i.key)
	rig.Must(i.t, err)
	return encode("X509 CRL", der)
}

// serveTLS makes db take only TLS 1.2, with these files in its data directory. It
// returns a connection string with no sslmode.
func serveTLS(t *testing.T, db *rig.Database, files map[string]string) string {
	data, err := os.Stat(db.Cluster.Data())
	rig.Must(t, err)
	owner := data.Sys().(*syscall.Stat_t)
	for name, text := range files {
		rig.Must(t, os.Chown(write(t, filepath.Join(db.Cluster.Data(), name), text), int(owner.Uid), int(owner.Gid)))
	}
	db.Do("ALTER SYSTEM SET ssl_max_protocol_version = 'TLSv1.2'")
	db.Set("ssl", "on")
	return fmt.Sprintf("host=127.0.0.1 port=%d user=postgres passfile='%s' ", db.Cluster.Port, db.Cluster.Passfile())
}

func connect(t *testing.T, url string) error {
	target, err := pgurl.Parse(url)
	if err != nil {
		return err
	}
	config := target.Config.ConnConfig
	rig.Must(t, target.Config.BeforeConnect(t.Context(), config))
	conn, err := pgx.ConnectConfig(t.Context(), config)
	if err != nil {
		return err
	}
	return conn.Close(t.Context())
}

func TestNoServerIsAcceptedThatPsqlRefusesForWantOfAProtection(t *testing.T) {
	root, stranger, forger := issue(t, "root", nil), issue(t, "stranger", nil), issue(t, "root", nil)
	middle := issue(t, "middle", root)
	server := issue(t, "server", middle)
	db, sockets := rig.NewCluster(t), t.TempDir()
	url := serveTLS(t, db, map[string]string{
		"server.crt": server.pem() + middle.pem(), "server.key": server.keyPEM(), "pg_hba.conf": "hostssl all all all scram-sha-256",
	})
	clean, revoking := root.list(time.Hour)+middle.list(time.Hour), root.list(time.Hour)+middle.list(time.Hour, server)
	const full, crl, roots = "sslmode=verify-full", ".postgresql/root.crl", ".postgresql/root.crt"
	type files = map[string]string
	for name, c := range map[string]struct {
		parameters, variable string
		files                files  // in $HOME, beside a root.crt that holds root. An empty one is left out.
		refusal              string // empty if the server is accepted
		stricter             bool   // than psql, which connects
	}{
		"nothing revoked":        {parameters: full, files: files{crl: clean}},
		"default list":           {parameters: full, files: files{crl: revoking}, refusal: "is revoked"},
		"default list, require":  {parameters: "sslmode=require", files: files{crl: revoking}, refusal: "is revoked"},
		"default list, prefer":   {files: files{crl: revoking}, refusal: "is revoked"},
		"empty sslcrl":           {parameters: full + " sslcrl=", files: files{crl: revoking}, refusal: "is revoked"},
		"PGSSLCRL":               {parameters: full, variable: "PGSSLCRL=list", files: files{"list": revoking}, refusal: "is revoked"},
		"URL before variable":    {parameters: full + " sslcrl=a", variable: "PGSSLCRL=b", files: files{"a": clean, "b": revoking}},
		"PGSSLCRLDIR":            {parameters: full, variable: "PGSSLCRLDIR=d", files: files{"d/0.r0": revoking}, refusal: "is revoked"},
		"empty directory":        {parameters: full, variable: "PGSSLCRLDIR=.", refusal: "holds no revocation list"},
		"revoked intermediate":   {files: files{crl: root.list(time.Hour, middle) + middle.list(time.Hour)}, refusal: `middle" is revoked`},
		"expired list":           {files: files{crl: root.list(time.Hour) + middle.list(-time.Minute)}, refusal: "is in date"},
		"issuer without a list":  {files: files{crl: middle.list(time.Hour)}, refusal: "is in date"},
		"forged list":            {files: files{crl: forger.list(time.Hour) + middle.list(time.Hour)}, refusal: "is in date"},
		"missing list":           {variable: "PGSSLCRL=absent", refusal: "absent", stricter: true},
		"not a list":             {files: files{crl: "text"}, refusal: "holds none", stricter: true},
		"list without roots":     {files: files{roots: "", crl: revoking}, refusal: "is revoked", stricter: true},
		"another root, prefer":   {files: files{roots: stranger.pem()}, refusal: "unknown authority"},
		"empty sslrootcert":      {parameters: "sslmode=require sslrootcert=''", files: files{roots: stranger.pem()}, refusal: "unknown"},
		"verify-ca with no root": {parameters: "sslmode=verify-ca", files: files{roots: ""}, refusal: "no root certificate"},
		"PGGSSENCMODE":           {variable: "PGGSSENCMODE=require", refusal: "PGGSSENCMODE has gssencmode=require"},
		"PGGSSENCMODE overruled": {parameters: "gssencmode=disable", variable: "PGGSSENCMODE=require"},
		"least version":          {variable: "PGSSLMINPROTOCOLVERSION=TLSv1.3", refusal: "protocol version"},
		"PGREQUIREPEER":          {parameters: "host=" + sockets, variable: "PGREQUIREPEER=nobody", refusal: "who owns a socket"},
		"PGHOSTADDR":             {parameters: "host=localhost", variable: "PGHOSTADDR=localhost", refusal: "numeric addresses"},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			t.Setenv("HOME", home)
			t.Chdir(home)
			write(t, roots, root.pem())
			for path, text := range c.files {
				if write(t, path, text); text == "" {
					rig.Must(t, os.Remove(path))
				}
			}
			if variable, value, given := strings.Cut(c.variable, "="); given {
				t.Setenv(variable, value)
			}
			err := connect(t, url+c.parameters)
			if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(cure.Line(err), c.refusal) {
				t.Errorf("got %v, want %q", err, c.refusal)
			}
			psql := exec.CommandContext(t.Context(), filepath.Join(db.Cluster.Bin, "psql"), "-Xw", "-c", "SELECT", url+c.parameters)
			if out, err := psql.CombinedOutput(); (err == nil) != (c.refusal == "" || c.stricter) {
				t.Errorf("psql differs: %v: %s", err, out)
			}
		})
	}
}

func TestRotatedCertificatesServeTheNextConnection(t *testing.T) {
	t.Parallel()
	root, stranger, dir := issue(t, "root", nil), issue(t, "stranger", nil), t.TempDir()
	server := issue(t, "server", root)
	db := rig.NewCluster(t, "ssl_ca_file=ca.crt")
	url := serveTLS(t, db, map[string]string{
		"server.crt": server.pem(), "server.key": server.keyPEM(), "ca.crt": root.pem(), "pg_hba.conf": "hostssl all all all cert",
	})
	install := func(roots, client *identity, list string) {
		for name, text := range map[string]string{"roots": roots.pem(), "crt": client.pem(), "key": client.keyPEM(), "crl": list} {
			write(t, filepath.Join(dir, name), text)
		}
	}
	install(stranger, issue(t, "postgres", stranger), stranger.list(time.Hour))
	pool := newPool(t, url+fmt.Sprintf("sslmode=verify-full sslrootcert=%s/roots sslcert=%[1]s/crt sslkey=%[1]s/key sslcrl=%[1]s/crl", dir))
	install(root, issue(t, "postgres", root), root.list(time.Hour))
	wantPort(t, pool, db.Cluster.Port)
	install(root, issue(t, "postgres", root), root.list(time.Hour, server))
	if _, err := reach(t.Context(), pool); err == nil {
		t.Error("the server's certificate was revoked, and still accepted")
	}
}
