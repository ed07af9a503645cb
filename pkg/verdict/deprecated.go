package verdict

import (
	"bytes"
	"encoding/json"
)

// AppendJSON appends what encoding/json would.
//
// Deprecated: Use [Result.AppendPlainJSON], or [json.Marshal] for JSON that goes into HTML.
func (r *Result) AppendJSON(dst []byte) []byte { return appendForHTML(dst, r.AppendPlainJSON(nil)) }

// AppendJSON appends what encoding/json would.
//
// Deprecated: Use [Results.AppendPlainJSON], or [json.Marshal] for JSON that goes into HTML.
func (rs Results) AppendJSON(dst []byte) []byte { return appendForHTML(dst, rs.AppendPlainJSON(nil)) }

func appendForHTML(dst, plain []byte) []byte {
	buffer := bytes.NewBuffer(dst)
	json.HTMLEscape(buffer, plain)
	return buffer.Bytes()
}
