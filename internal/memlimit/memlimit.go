// Package memlimit says how much memory this process may use.
package memlimit

import "github.com/KimMachineGun/automemlimit/memlimit"

// Bytes returns the lesser of the container's limit and the machine's memory, or
// 0 if neither can be learned.
func Bytes() uint64 {
	machine, _ := memlimit.FromSystem() // 0 on failure
	if container, err := memlimit.FromCgroup(); err == nil && (machine == 0 || container < machine) {
		return container
	}
	return machine
}
