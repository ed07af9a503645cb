// Package source is Vacancy's view of the database it watches. It never alters a
// user's table. Each file's name begins with its job:
//
//	connect   reaching the primary, and keeping within its lock table
//	describe  which columns hold the names, and which rule makes two of them equal
//	confirm   the statement that says whether names are taken
//	diagnose  what doctor checks
//	attach    making and removing the publication
//	stream    the slot, probes, and the id of what the slot carries
//	scan      reading every name without getting in anyone's way
package source
