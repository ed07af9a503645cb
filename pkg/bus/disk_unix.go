//go:build unix

package bus

import "syscall"

// freeBytes returns the room on the disk of dir, or 0 if that is not known.
func freeBytes(dir string) uint64 {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		return 0
	}
	return disk.Bavail * uint64(disk.Bsize)
}
