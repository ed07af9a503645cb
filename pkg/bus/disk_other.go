//go:build !unix

package bus

func freeBytes(string) uint64 { return 0 }
