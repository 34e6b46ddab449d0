// Package opt holds the passes and analyses between the front end and the printers.
// A pass takes a module of package ir and returns a new one that means the same.
package opt
