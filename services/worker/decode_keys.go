package worker

import (
	"github.com/jackc/pglogrepl"

	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/directory"
)

// watchedColumn is a column whose values are published.
type watchedColumn struct {
	name, scope string
	tag         columnkey.Tag
	kind        string // of its keys, or "" for names
	spelled     bool
	group       directory.Group
}

// placed says where in a row a watched column and its scope are. A scope that is not there is at -1.
type placed struct {
	watchedColumn
	nameAt, scopeAt int
}

// watchedColumns returns, by table OID, the columns that a session forwards.
func watchedColumns(identity catalog.Identity) map[uint32][]watchedColumn {
	watched := map[uint32][]watchedColumn{}
	for _, c := range identity.Forwarded() {
		if !c.Absent {
			watched[c.Relation] = append(watched[c.Relation], watchedColumn{
				name: c.Name, scope: c.Scope, tag: columnkey.TagOf(c.Column), kind: c.Kind, spelled: c.Spelled, group: directory.ColumnGroup(c.Column),
			})
		}
	}
	return watched
}

// row publishes the keys of a row. old is what an update replaced, if Postgres sent any of that.
func (d *decoder) row(oid uint32, row, old *pglogrepl.TupleData) error {
	l, err := d.layoutOf(oid, row)
	for _, c := range l.watched {
		switch name := row.Columns[c.nameAt]; {
		case c.scope != "":
			d.scopedKey(c, row, old)
		case name.DataType != pglogrepl.TupleDataTypeText: // it is NULL, or the update left it alone
		default:
			d.addKey(c, columnkey.Value{}, columnkey.Value{Text: name.Data})
		}
	}
	return err
}

// scopedKey publishes the key of a name in its scope. An update may carry only one of the two, and
// have changed it. The key then has "any" in place of the other.
func (d *decoder) scopedKey(c placed, row, old *pglogrepl.TupleData) {
	unchanged := func(at int) bool { return at >= 0 && row.Columns[at].DataType == pglogrepl.TupleDataTypeToast }
	name, hasName := valueAt(c.nameAt, row, old)
	scope, hasScope := valueAt(c.scopeAt, row, old)
	if !hasName || !hasScope || unchanged(c.nameAt) && unchanged(c.scopeAt) {
		return
	}
	if name.Any || scope.Any {
		d.anyKeys++
	}
	d.addKey(c, scope, name)
}

// valueAt returns a column's value in a row, or false for NULL.
func valueAt(at int, row, old *pglogrepl.TupleData) (columnkey.Value, bool) {
	switch {
	case at < 0:
	case row.Columns[at].DataType != pglogrepl.TupleDataTypeToast:
		return columnkey.Value{Text: row.Columns[at].Data}, row.Columns[at].DataType == pglogrepl.TupleDataTypeText
	case old != nil && old.Columns[at].DataType == pglogrepl.TupleDataTypeText:
		return columnkey.Value{Text: old.Columns[at].Data}, true
	}
	return columnkey.Value{Any: true}, true
}

func (d *decoder) addKey(c placed, scope, name columnkey.Value) {
	name.Kind = c.kind
	d.key = c.tag.AppendKey(d.key[:0], scope, name)
	d.batch.Key(d.key)
	if c.spelled && !name.Any {
		d.key = directory.AppendEntry(d.key[:0], c.group.Scoped(scope.Text), name.Text)
		d.batch.Spelling(d.key)
	}
}
