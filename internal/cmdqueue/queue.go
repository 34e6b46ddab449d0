// Package cmdqueue has what every implementation of a stream does with its commands before it runs them.
package cmdqueue
