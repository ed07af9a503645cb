package catalog

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// problem is a reason why a table cannot be streamed whole. state.sql returns these
// codes, but for plannedElsewhere, and "" for none.
type problem string

const (
	noTable             problem = "no_table"
	noColumn            problem = "no_column"
	wrongType           problem = "wrong_type"
	notATable           problem = "not_a_table"
	unlogged            problem = "unlogged"
	claimed             problem = "claimed"
	notHeap             problem = "not_heap"
	plannedElsewhere    problem = "planned_elsewhere"
	inherited           problem = "inherited"
	generated           problem = "generated"
	nondeterministic    problem = "nondeterministic"
	isPartition         problem = "is_partition"
	noPublication       problem = "no_publication"
	unpublished         problem = "unpublished"
	notListed           problem = "not_listed"
	insertsOff          problem = "inserts_off"
	updatesOff          problem = "updates_off"
	rowsOmitted         problem = "rows_omitted"
	notViaPartitionRoot problem = "not_via_root"
)

// ErrUpdatesOff means that all is well with a table but that its updates are not published, so that a rename would go unseen.
var ErrUpdatesOff = errors.New("the publication omits updates")

// ofPublication holds the problems that attaching cures, in words.
var ofPublication = map[problem]string{
	noPublication:       "no such publication",
	unpublished:         "the table is not in the publication",
	notListed:           "the publication has the table only through FOR ALL TABLES or its schema, and Vacancy needs one that lists it by name",
	insertsOff:          "the publication omits inserts",
	updatesOff:          ErrUpdatesOff.Error(),
	rowsOmitted:         "the publication has a row filter or column list",
	notViaPartitionRoot: "publish_via_partition_root is off",
}

// MissingCure is the one cure for a table or column that is not where the settings say.
const MissingCure = `restore it, or give its present name as --table and --column, or in the file, and restart; ` +
	`write names as SQL does, such as auth.users or '"userName"'`

// changesOnlyCase matches an expression that is a column in one case, as Postgres prints it.
var changesOnlyCase = regexp.MustCompile(`^(lower|upper|casefold)\(\(?(\w+|"[^"]+")\)?(::text)?\)$`)

// explainProblem puts p into words, with the way out.
func explainProblem(t table.Table, p problem) error {
	const orNoFilter = ", or run with --checker postgres"
	cause, remedy := ofPublication[p], MissingCure
	switch p {
	case noTable:
		cause = "no such table"
	case noColumn:
		cause = "no such column"
	case wrongType:
		cause = "the column no longer has a type that suits"
	case notATable:
		cause, remedy = "a view or foreign table is not streamed", "name the underlying table, with --where if need be"+orNoFilter
	case unlogged:
		cause, remedy = "an unlogged table is not streamed", "run ALTER TABLE "+t.SQL()+" SET LOGGED, on each partition if it has any"+orNoFilter
	case claimed:
		cause = "an extension has claimed the table, as Citus does a distributed or reference table, so its rows may not be streamed"
		remedy = "make it an ordinary table" + orNoFilter
	case notHeap:
		cause = "the table's access method is not heap, so its rows may not be streamed"
		remedy = "run ALTER TABLE " + t.SQL() + " SET ACCESS METHOD heap, on each partition if it has any" + orNoFilter
	case plannedElsewhere:
		cause = "Postgres plans its look-ups as a Custom or Foreign Scan, so its rows may be kept where they are not streamed"
		remedy = "make it an ordinary table" + orNoFilter
	case inherited:
		cause, remedy = "the table has inheritance children", "use declarative partitions"+orNoFilter
	case generated:
		cause, remedy = "a generated column is not streamed", "run with --checker postgres, or keep the name in an ordinary column"
		if changesOnlyCase.MatchString(t.Column.GeneratedFrom) {
			remedy = "name its base column, with a --match that does what " + t.Column.GeneratedFrom + " does" + orNoFilter
		}
	case nondeterministic:
		cause, remedy = "the collation is nondeterministic", "use a deterministic collation with a unique index on lower()"+orNoFilter
	case updatesOff:
		return cure.With(fmt.Errorf("%s: %w", t, ErrUpdatesOff),
			"a worker whose role owns the publication mends that within seconds; otherwise run `vacancy attach` as the table's owner")
	case isPartition:
		cause, remedy = "the table is a partition: name its root", "pass the partitioned table as --table"
	default:
		remedy = "run `vacancy attach` as the table's owner"
	}
	return cure.With(fmt.Errorf("%s: %s", t, cause), "%s", remedy)
}
