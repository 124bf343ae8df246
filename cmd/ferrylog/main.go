// Ferrylog reads, writes, copies and serves event stores. docs/cli.md is its manual.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// release is set by the linker in a release's binaries.
var release string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := newApp().Run(ctx, os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "ferrylog:", err)
		if _, ok := errors.AsType[usageError](err); ok {
			os.Exit(exitUsage)
		}
		os.Exit(exitFailure)
	}
}

func newApp() *cli.Command {
	app := &cli.Command{
		Name:  "ferrylog",
		Usage: "read, write, copy and serve event stores",
		Description: "STORE is a directory, a postgres:// URL, or the http(s):// URL of a running server,\n" +
			"whose token is taken from FERRYLOG_TOKEN. Results go to stdout as JSON, and progress to stderr.",
		Commands: []*cli.Command{
			appendCommand(), readCommand(), streamsCommand(), exportCommand(), importCommand(),
			backupCommand(), restoreCommand(), verifyCommand(), infoCommand(),
			deleteCommand(), erasuresCommand(), serveCommand(), tokenCommand(),
		},
		Action: func(_ context.Context, cmd *cli.Command) error {
			if cmd.Args().Present() {
				return usage(cmd, "there is no command %q", cmd.Args().First())
			}
			_ = cli.ShowRootCommandHelp(cmd)
			return usage(cmd, "a command is missing")
		},
		OnUsageError:   onUsageError,
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		app.Version = cmp.Or(release, build.Main.Version)
	}
	for _, command := range app.Commands {
		// A store or a stream may be called "help", and a path may hold a comma.
		command.HideHelpCommand, command.DisableSliceFlagSeparator = true, true
		command.OnUsageError, command.Before = onUsageError, checkArguments
	}
	return app
}

type usageError struct{ error }

func usage(cmd *cli.Command, format string, args ...any) error {
	return usageError{fmt.Errorf("%s (see %s --help)", fmt.Sprintf(format, args...), cmd.FullName())}
}

func onUsageError(_ context.Context, cmd *cli.Command, err error, _ bool) error {
	return usage(cmd, "%v", err)
}

// checkArguments holds the arguments against ArgsUsage, such as "STORE [STREAM...]".
func checkArguments(ctx context.Context, cmd *cli.Command) (context.Context, error) {
	names, given := strings.Fields(cmd.ArgsUsage), cmd.Args().Slice()
	for i, name := range names {
		if i >= len(given) && name[0] != '[' {
			return ctx, usage(cmd, "%s is missing", name)
		}
		if i < len(given) && given[i] == "" {
			return ctx, usage(cmd, "%s is empty", strings.Trim(name, "[.]"))
		}
	}
	if len(given) > len(names) && !strings.HasSuffix(cmd.ArgsUsage, "...]") {
		return ctx, usage(cmd, "too many arguments")
	}
	return ctx, nil
}

// decimal keeps the library from reading 010 as octal.
var decimal = cli.IntegerConfig{Base: 10}

func numberFlag(name, usage string) cli.Flag {
	return &cli.Uint64Flag{Name: name, Usage: usage, Config: decimal, HideDefault: true}
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
