package config

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// These limits keep the cost of reading a file in proportion to its size.
const (
	maxKeys     = 10_000
	maxKeyBytes = 200 // with the names of the tables and arrays around it
)

// Locate puts the file, line and key before an error that is blamed on one of f's settings.
func (f *File) Locate(err error) error {
	key := Blamed(err)
	// A key that is missing is blamed on the table that lacks it.
	for at := key; at != ""; at = at[:max(0, strings.LastIndexAny(at, ".["))] {
		if offset, found := f.offsets[at]; found {
			return fmt.Errorf("%s:%d: %s: %w", f.path, f.line(offset), key, err)
		}
	}
	return err
}

// Overridden notes that a flag or variable stands in place of a key, whose line is then not to blame.
func (f *File) Overridden(key string) { delete(f.offsets, key) }

func (f *File) line(offset int) int { return 1 + bytes.Count(f.text[:offset], []byte("\n")) }

// findKeys notes where each key, such as a.b[0].c, first appears.
// It stops at a syntax error, which is for the decoder to report.
func (f *File) findKeys() error {
	f.offsets = map[string]int{}
	r, items := keyReader{offsets: f.offsets}, map[string]int{}
	r.Reset(f.text)
	for table := ""; !r.overLimit && r.NextExpression(); {
		switch node := r.Expression(); node.Kind {
		case unstable.Table:
			table = r.key("", node)
		case unstable.ArrayTable:
			array := r.key("", node)
			table = fmt.Sprintf("%s[%d]", array, items[array])
			items[array]++
			r.note(table)
		case unstable.KeyValue:
			r.value(r.key(table, node), node.Value())
		}
	}
	if r.overLimit {
		return fmt.Errorf("%s:%d: this is over the limit of %d keys, each of %d bytes", f.path, f.line(r.offset), maxKeys, maxKeyBytes)
	}
	return nil
}

type keyReader struct {
	unstable.Parser
	offsets   map[string]int
	offset    int // of the latest key
	overLimit bool
}

func (r *keyReader) note(path string) {
	if _, seen := r.offsets[path]; !seen {
		r.offsets[path] = r.offset
	}
	r.overLimit = r.overLimit || len(path) > maxKeyBytes || len(r.offsets) > maxKeys
}

// key notes the parts of node's dotted key, and returns its whole path.
func (r *keyReader) key(path string, node *unstable.Node) string {
	for parts := node.Key(); !r.overLimit && parts.Next(); {
		path, r.offset = strings.TrimPrefix(path+"."+string(parts.Node().Data), "."), int(parts.Node().Raw.Offset)
		r.note(path)
		path = cmp.Or(path, `""`) // so that a run of empty keys also grows
	}
	return path
}

func (r *keyReader) value(path string, node *unstable.Node) {
	r.overLimit = r.overLimit || len(path) > maxKeyBytes
	for i, children := 0, node.Children(); !r.overLimit && children.Next(); i++ {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			r.value(r.key(path, child), child.Value())
		} else {
			r.value(fmt.Sprintf("%s[%d]", path, i), child)
		}
	}
}
