package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// variableFor is the environment variable that stands in for a flag.
func variableFor(flag *pflag.Flag) string {
	return "KDOCTOR_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// flagsFromVariables gives each flag that was not typed the value of its variable.
func flagsFromVariables(flags *pflag.FlagSet, env Environment) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		if value := env.Getenv(variableFor(flag)); value != "" && !flag.Changed {
			if err := flag.Value.Set(value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", variableFor(flag), err))
			}
		}
	})
	return errors.Join(errs...)
}
