package catalog

import (
	"fmt"

	"github.com/vacancy/vacancy/pkg/cure"
)

// firstSafeMinor is, by major version, the release that stopped decoding with
// stale catalogs after DDL that takes no strong lock, such as ALTER PUBLICATION.
// Before it, one transaction open across such DDL can make a walsender skip the
// table from then on. A new connection does not help while that transaction is
// open, since the next walsender decodes it the same way.
var firstSafeMinor = map[int]int{15: 13, 16: 9, 17: 5}

// upgradeCure names the release after the first safe one, which CheckDecodingMemory explains.
func upgradeCure(major int) string {
	return fmt.Sprintf("upgrade to Postgres %d.%d or later", major, firstSafeMinor[major]+1)
}

// CheckDecoding refuses a server_version_num whose stream cannot be trusted.
func CheckDecoding(version int) error {
	major, minor := version/10000, version%10000
	if minor >= firstSafeMinor[major] {
		return nil
	}
	return cure.With(fmt.Errorf("logical decoding in Postgres %d.%d can skip a table's changes, so no filter is trusted", major, minor),
		"%s", upgradeCure(major))
}

// CheckDecodingMemory warns of the first safe release itself. There, transactions that
// are decoded side by side pass each other's cache invalidations on, again and again.
func CheckDecodingMemory(version int) error {
	major, minor := version/10000, version%10000
	if first, affected := firstSafeMinor[major]; !affected || minor != first {
		return nil
	}
	return cure.With(fmt.Errorf("logical decoding in Postgres %d.%d can use up the server's memory under concurrent DDL, "+
		"such as making temporary tables", major, minor), "%s", upgradeCure(major))
}
