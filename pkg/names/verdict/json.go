package verdict

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// AppendJSON appends what encoding/json would, without the escapes that only HTML needs, which make <, > and &
// six bytes each. By reflection, encoding would be the largest part of a check that is Vacancy's own.
func (r *Result) AppendJSON(dst []byte) []byte { return r.appendOutcome(r.appendNames(dst)) }

func (r *Result) appendNames(dst []byte) []byte {
	dst = append(dst, `{"name":`...)
	from := len(dst)
	dst = appendString(dst, r.Name)
	if quoted := dst[from:]; r.Normalized == r.Name {
		return append(append(dst, `,"normalized":`...), quoted...)
	}
	return appendString(append(dst, `,"normalized":`...), r.Normalized)
}

// sameOutcome reports whether two results differ in nothing but their names.
func (r *Result) sameOutcome(other *Result) bool {
	return r.Available == other.Available && r.StalenessMS == other.StalenessMS && r.Resembles == other.Resembles &&
		r.Status == other.Status && r.Source == other.Source && r.Reason == other.Reason && r.Detail == other.Detail
}

func (r *Result) appendOutcome(dst []byte) []byte {
	dst = strconv.AppendBool(append(dst, `,"available":`...), r.Available)
	dst = append(append(dst, `,"status":"`...), r.Status...)
	dst = append(append(dst, `","source":"`...), r.Source...)
	dst = append(append(dst, `","reason":"`...), r.Reason...)
	dst = strconv.AppendInt(append(dst, `","staleness_ms":`...), r.StalenessMS, 10)
	if r.Detail != "" {
		dst = appendString(append(dst, `,"detail":`...), r.Detail)
	}
	if r.Resembles != "" {
		dst = appendString(append(dst, `,"resembles":`...), r.Resembles)
	}
	return append(dst, '}')
}

// AppendJSON appends what encoding/json would, without the escapes that only HTML needs.
func (rs Results) AppendJSON(dst []byte) []byte {
	dst = append(dst, `{"results":[`...)
	var outcome []byte // the previous result's, as encoded: most results can copy it
	for i := range rs.Results {
		if i > 0 {
			dst = append(dst, ',')
		}
		r := &rs.Results[i]
		dst = r.appendNames(dst)
		if i > 0 && r.sameOutcome(&rs.Results[i-1]) {
			dst = append(dst, outcome...)
			continue
		}
		from := len(dst)
		dst = r.appendOutcome(dst)
		outcome = dst[from:]
	}
	return append(dst, "]}"...)
}

// AppendBriefJSON is AppendJSON with no name, no normalized name unless it differs, and no outcome that is the
// same as the previous result's. Most results are then {}, which takes a client next to no time to read. One with no Status is null.
func (rs Results) AppendBriefJSON(dst []byte) []byte {
	dst = append(dst, `{"results":[`...)
	for i := range rs.Results {
		r := &rs.Results[i]
		if i > 0 {
			dst = append(dst, ',')
		}
		if r.Status == "" {
			dst = append(dst, "null"...)
			continue
		}
		// Each field comes after a comma, and the first of those becomes the brace.
		first := len(dst)
		if r.Normalized != r.Name {
			dst = appendString(append(dst, `,"normalized":`...), r.Normalized)
		}
		switch {
		case i == 0 || !r.sameOutcome(&rs.Results[i-1]):
			dst = r.appendOutcome(dst)
		case len(dst) == first:
			dst = append(dst, ",}"...)
		default:
			dst = append(dst, '}')
		}
		dst[first] = '{'
	}
	return append(dst, "]}"...)
}

// escaped marks the bytes that encoding/json may not copy as they are.
var escaped = func() (marks [256]bool) {
	for c := range marks {
		marks[c] = c < ' ' || c > '~' || strings.ContainsRune(`"\`, rune(c))
	}
	return marks
}()

// appendString leaves any text that needs an escape to encoding/json.
func appendString(dst []byte, text string) []byte {
	for i := range len(text) {
		if escaped[text[i]] {
			buffer := bytes.NewBuffer(dst)
			encoder := json.NewEncoder(buffer)
			encoder.SetEscapeHTML(false)
			_ = encoder.Encode(text) // a string cannot fail
			return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}
