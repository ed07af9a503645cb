package pgurl

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// revocations are the lists that sslcrl and sslcrldir name. As in libpq, they
// are read for each connection, and one that does not exist revokes nothing.
type revocations struct{ file, dir string }

func (r revocations) verify(state tls.ConnectionState) error {
	paths := []string{r.file}
	if r.dir != "" {
		hashed, _ := filepath.Glob(filepath.Join(r.dir, "*.r[0-9]*")) // as `openssl rehash` names them
		paths = append(paths, hashed...)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			list, err := x509.ParseRevocationList(block.Bytes)
			if err != nil {
				return fmt.Errorf("read %s: %w", path, err)
			}
			for _, certificate := range state.PeerCertificates {
				if revokes(list, certificate) {
					return fmt.Errorf("%s revokes the server's certificate", path)
				}
			}
		}
	}
	return nil
}

func revokes(list *x509.RevocationList, certificate *x509.Certificate) bool {
	for _, entry := range list.RevokedCertificateEntries {
		if bytes.Equal(list.RawIssuer, certificate.RawIssuer) && entry.SerialNumber.Cmp(certificate.SerialNumber) == 0 {
			return true
		}
	}
	return false
}
