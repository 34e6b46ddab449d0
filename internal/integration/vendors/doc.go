// Package vendors has no code, only tests of the drivers against the vendors'
// real libraries on a machine with no device, and against libraries that are broken.
package vendors
