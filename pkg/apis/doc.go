// Package apis holds a package for each API group that Decant serves.
package apis
