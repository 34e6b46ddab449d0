// Package opt has the passes and analyses that run between the front end and code generation. A pass
// takes a module of package ir and returns a new one that means the same.
package opt
