package pgurl

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
)

// revocations are the lists of certificates that their issuers have withdrawn.
type revocations []*x509.RevocationList

// readRevocations reads what sslcrl and sslcrldir name, or else libpq's default file.
// libpq passes over a file that it cannot read, which would drop the protection.
func readRevocations(file, dir string) (revocations, error) {
	const remedy = "mend or unset sslcrl and sslcrldir (PGSSLCRL, PGSSLCRLDIR, ~/.postgresql/root.crl); a list must be version 2, in PEM"
	var paths []string
	if dir != "" {
		paths, _ = filepath.Glob(filepath.Join(dir, "*.r[0-9]*")) // as `openssl rehash` names them
		if len(paths) == 0 {
			return nil, cure.With(fmt.Errorf("%s holds no revocation list named by openssl rehash", dir), remedy)
		}
	} else if file == "" {
		file = defaultFile("root.crl")
	}
	if file != "" {
		paths = append(paths, file)
	}
	var all revocations
	for _, path := range paths {
		lists, err := readLists(path)
		if err != nil {
			return nil, cure.With(fmt.Errorf("read the revocation list %s: %w", path, err), remedy)
		}
		all = append(all, lists...)
	}
	return all, nil
}

func readLists(path string) (lists revocations, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "X509 CRL" {
			continue
		}
		list, err := x509.ParseRevocationList(block.Bytes)
		if err != nil {
			return nil, err
		}
		lists = append(lists, list)
	}
	if len(lists) == 0 {
		return nil, errors.New("the file holds none")
	}
	return lists, nil
}

// verifier checks a server's certificate as libpq does: against the roots in every
// sslmode, if there are any, and then each link of its chain against the lists.
func verifier(roots *x509.CertPool, revoked revocations) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) (err error) {
		chains := state.VerifiedChains
		if chains == nil && roots != nil {
			options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			if chains, err = state.PeerCertificates[0].Verify(options); err != nil {
				return err
			}
		}
		for _, certificate := range slices.Concat(state.PeerCertificates, slices.Concat(chains...)) {
			if revoked.include(certificate) {
				return fmt.Errorf("the certificate of %q is revoked", certificate.Subject)
			}
		}
		for _, chain := range chains {
			for _, issuer := range chain[1:] {
				if len(revoked) > 0 && !revoked.speakFor(issuer, time.Now()) {
					return fmt.Errorf("no revocation list from %q is in date", issuer.Subject)
				}
			}
		}
		return nil
	}
}

func (r revocations) include(certificate *x509.Certificate) bool {
	matches := func(entry x509.RevocationListEntry) bool {
		return entry.SerialNumber.Cmp(certificate.SerialNumber) == 0
	}
	return slices.ContainsFunc(r, func(list *x509.RevocationList) bool {
		return bytes.Equal(list.RawIssuer, certificate.RawIssuer) && slices.ContainsFunc(list.RevokedCertificateEntries, matches)
	})
}

// speakFor reports whether issuer has signed one of the lists, and that one holds now.
func (r revocations) speakFor(issuer *x509.Certificate, now time.Time) bool {
	return slices.ContainsFunc(r, func(list *x509.RevocationList) bool {
		inDate := !now.Before(list.ThisUpdate) && (list.NextUpdate.IsZero() || now.Before(list.NextUpdate))
		return inDate && bytes.Equal(list.RawIssuer, issuer.RawSubject) && list.CheckSignatureFrom(issuer) == nil
	})
}
