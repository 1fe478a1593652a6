package cli

import (
	"strings"

	"github.com/spf13/pflag"
)

// variableFor is the environment variable that stands in for a flag.
func variableFor(flag *pflag.Flag) string {
	return "KDOCTOR_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// flagsFromVariables gives each flag that was not typed the value of its
// variable. It reads them all, and returns the first mistake.
func flagsFromVariables(flags *pflag.FlagSet, env Environment) (first error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if value := env.Getenv(variableFor(flag)); value != "" && !flag.Changed {
			if err := flag.Value.Set(value); err != nil && first == nil {
				first = valueMistake(variableFor(flag), value, err)
			}
		}
	})
	return first
}
