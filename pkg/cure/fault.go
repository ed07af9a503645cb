package cure

import (
	"errors"
	"strings"
)

// Fault is something wrong, in the parts that status shows. The zero Fault is none.
type Fault struct {
	// Cause is a clause that stays the same for as long as the fault does.
	Cause string `cbor:"1,keyasint,omitempty"`
	// Evidence is what shows it, such as a server's error. It may differ at each look.
	Evidence string `cbor:"2,keyasint,omitempty"`
	Cure     string `cbor:"3,keyasint,omitempty"`
}

// FaultOf returns the parts of err, each on one line.
func FaultOf(err error) Fault {
	if err == nil {
		return Fault{}
	}
	text := strings.Join(strings.Fields(err.Error()), " ")
	h, _ := errors.AsType[hinted](err)
	if h.cause == "" {
		return Fault{Cause: text, Cure: h.cure}
	}
	return Fault{Cause: h.cause, Evidence: text, Cure: h.cure}
}

// IsZero reports whether nothing is wrong.
func (f Fault) IsZero() bool { return f == Fault{} }

// String returns the parts as one line.
func (f Fault) String() string {
	line := f.Cause
	if f.Evidence != "" {
		line += " (" + f.Evidence + ")"
	}
	if f.Cure != "" {
		line += ": " + f.Cure
	}
	return line
}

// MarshalText makes a Fault one string in JSON. Between processes it travels as CBOR, in its parts.
func (f Fault) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText takes the whole line for the cause.
func (f *Fault) UnmarshalText(line []byte) error {
	*f = Fault{Cause: string(line)}
	return nil
}
