package admin

import "github.com/vacancy/vacancy/pkg/wire"

// HasFilter reports whether a node keeps or reads a filter.
//
// Deprecated: Use [wire.NodeReport.HasFilter].
func HasFilter(n wire.NodeReport) bool { return n.HasFilter() }
