// Package isolation holds the tests of the plugin boundary as a whole: how
// plugins are found, started and ended, and that nothing which happens to one
// harms its program. The test binary serves as program and as plugin.
//
// The seeded tests are quick by default. For a long run:
//
//	go test -race ./internal/integration/isolation -rounds 1000 -seed 7 -timeout 30m -v
package isolation
