package verdict

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// AppendJSON appends what encoding/json would. By reflection, encoding would be
// the largest part of a check that is Vacancy's own.
func (r *Result) AppendJSON(dst []byte) []byte { return r.appendJSON(dst, true) }

// AppendPlainJSON is AppendJSON without the escapes that only HTML needs, which
// make <, > and & six bytes each.
func (r *Result) AppendPlainJSON(dst []byte) []byte { return r.appendJSON(dst, false) }

func (r *Result) appendJSON(dst []byte, html bool) []byte {
	dst = append(dst, `{"name":`...)
	from := len(dst)
	dst = appendString(dst, r.Name, html)
	if quoted := dst[from:]; r.Normalized == r.Name {
		dst = append(append(dst, `,"normalized":`...), quoted...)
	} else {
		dst = appendString(append(dst, `,"normalized":`...), r.Normalized, html)
	}
	dst = strconv.AppendBool(append(dst, `,"available":`...), r.Available)
	dst = append(append(dst, `,"status":"`...), r.Status...)
	dst = append(append(dst, `","source":"`...), r.Source...)
	dst = append(append(dst, `","reason":"`...), r.Reason...)
	dst = strconv.AppendInt(append(dst, `","staleness_ms":`...), r.StalenessMS, 10)
	if r.Detail != "" {
		dst = appendString(append(dst, `,"detail":`...), r.Detail, html)
	}
	return append(dst, '}')
}

// AppendJSON appends what encoding/json would.
func (rs Results) AppendJSON(dst []byte) []byte { return rs.appendJSON(dst, true) }

// AppendPlainJSON is AppendJSON without the escapes that only HTML needs.
func (rs Results) AppendPlainJSON(dst []byte) []byte { return rs.appendJSON(dst, false) }

func (rs Results) appendJSON(dst []byte, html bool) []byte {
	dst = append(dst, `{"results":[`...)
	for i := range rs.Results {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = rs.Results[i].appendJSON(dst, html)
	}
	return append(dst, "]}"...)
}

// appendString leaves any text that needs an escape to encoding/json.
func appendString(dst []byte, text string, html bool) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			buffer := bytes.NewBuffer(dst)
			encoder := json.NewEncoder(buffer)
			encoder.SetEscapeHTML(html)
			_ = encoder.Encode(text) // a string cannot fail
			return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}
