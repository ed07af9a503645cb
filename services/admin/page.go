package admin

import "embed"

//go:embed page
var page embed.FS

// deniedPage has its own styles, since every other file needs the token.
//
//go:embed denied.html
var deniedPage []byte
