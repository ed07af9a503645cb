// Package setting ties an error to the setting at fault, so that whoever read that
// setting from a file can give its line.
package setting

import "errors"

type fault struct {
	error
	key string
}

func (f fault) Unwrap() error { return f.error }

// Blame marks err, if it is not nil, as the fault of a key such as max-staleness or
// namespaces.handles.tables[0].column.
func Blame(key string, err error) error {
	if err == nil {
		return nil
	}
	return fault{err, key}
}

// Key returns the key that err is blamed on, or "".
func Key(err error) string {
	f, _ := errors.AsType[fault](err)
	return f.key
}
