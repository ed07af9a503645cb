package configfile

import (
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// keyLines returns the line on which each key first appears, such as a.b[0].c.
// It stops at a syntax error, which is for the decoder to report.
func keyLines(text []byte) map[string]int {
	r := lineReader{lines: map[string]int{}, items: map[string]int{}}
	r.Reset(text)
	for table := ""; r.NextExpression(); {
		switch node := r.Expression(); node.Kind {
		case unstable.Table:
			table, _ = r.key("", node)
		case unstable.ArrayTable:
			array, line := r.key("", node)
			table = fmt.Sprintf("%s[%d]", array, r.items[array])
			r.items[array]++
			r.lines[table] = line
		case unstable.KeyValue:
			r.keyValue(table, node)
		}
	}
	return r.lines
}

type lineReader struct {
	unstable.Parser
	lines, items map[string]int
}

// key notes the parts of node's dotted key, and returns its whole path.
func (r *lineReader) key(path string, node *unstable.Node) (_ string, line int) {
	for parts := node.Key(); parts.Next(); {
		path, line = strings.TrimPrefix(path+"."+string(parts.Node().Data), "."), r.Shape(parts.Node().Raw).Start.Line
		if r.lines[path] == 0 {
			r.lines[path] = line
		}
	}
	return path, line
}

func (r *lineReader) keyValue(table string, node *unstable.Node) {
	path, _ := r.key(table, node)
	r.value(path, node.Value())
}

func (r *lineReader) value(path string, node *unstable.Node) {
	for i, children := 0, node.Children(); children.Next(); i++ {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			r.keyValue(path, child)
		} else {
			r.value(fmt.Sprintf("%s[%d]", path, i), child)
		}
	}
}
