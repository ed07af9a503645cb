package verdict

import (
	"encoding/json"
	"strconv"
)

// AppendJSON appends what encoding/json would. By reflection, encoding would be
// the largest part of a check that is Vacancy's own.
func (r *Result) AppendJSON(dst []byte) []byte {
	dst = appendString(append(dst, `{"name":`...), r.Name)
	dst = appendString(append(dst, `,"normalized":`...), r.Normalized)
	dst = strconv.AppendBool(append(dst, `,"available":`...), r.Available)
	dst = append(append(dst, `,"status":"`...), r.Status...)
	dst = append(append(dst, `","source":"`...), r.Source...)
	dst = append(append(dst, `","reason":"`...), r.Reason...)
	dst = strconv.AppendInt(append(dst, `","staleness_ms":`...), r.StalenessMS, 10)
	if r.Detail != "" {
		dst = appendString(append(dst, `,"detail":`...), r.Detail)
	}
	return append(dst, '}')
}

// AppendJSON appends what encoding/json would.
func (rs Results) AppendJSON(dst []byte) []byte {
	dst = append(dst, `{"results":[`...)
	for i := range rs.Results {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = rs.Results[i].AppendJSON(dst)
	}
	return append(dst, "]}"...)
}

// appendString leaves any text that needs an escape to encoding/json.
func appendString(dst []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			quoted, _ := json.Marshal(text) // a string cannot fail
			return append(dst, quoted...)
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}
