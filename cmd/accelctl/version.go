package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/accelkit/accelkit/internal/compiler/language"
	"github.com/accelkit/accelkit/internal/plugin"
	"github.com/accelkit/accelkit/internal/plugin/ring"
)

// release is set by scripts/release. Other builds have the version that the go command gave them.
var release string

func (a *app) versionCommand() *cobra.Command {
	doc := struct {
		Version    string `json:"version"`
		Go         string `json:"go"`
		Platform   string `json:"platform"`
		Protocol   int    `json:"protocol"`
		RingLayout int    `json:"ring_layout"`
		// These count what was added. A plugin with less still works, and understands less.
		Revision int `json:"protocol_revision"`
		Language int `json:"kernel_language"`
	}{cmp.Or(release, moduleVersion(), "(devel)"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, plugin.Protocol, ring.Layout, plugin.Revision, language.Revision}
	cmd := &cobra.Command{Use: "version", Short: "Print the build, and the plugin protocol that a driver must speak"}
	return a.command(cmd, &doc, func(context.Context, []string) error {
		fmt.Fprintf(a.out, "accelctl %s, built with %s for %s\nplugin protocol %d, ring layout %d\nrevision %d of the protocol, and %d of the kernel language\n",
			doc.Version, doc.Go, doc.Platform, doc.Protocol, doc.RingLayout, doc.Revision, doc.Language)
		return nil
	})
}

func moduleVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return ""
}
