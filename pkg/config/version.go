package config

// Version is that of the binary, the chart and the packages. It is the first in CHANGELOG.md.
const Version = "0.4.0"
