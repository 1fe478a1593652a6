package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// releaseVersion is set by the linker in scripts/release.
var releaseVersion string

// version describes this build. Outside a release, Go names it after the commit
// that it was built from.
func version() string {
	stamped := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		stamped = cmp.Or(build.Main.Version, stamped)
	}
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(releaseVersion, stamped), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func newVersionCommand(env Environment) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of kdoctor",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(env.Stdout, "kdoctor version", version())
			return err
		},
	}
}
