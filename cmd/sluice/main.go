// Sluice fetches a universe of symbols from a rate-limited vendor, as fast as
// one API key allows and never faster.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/events"
	"github.com/sluice/sluice/internal/backend"
	"github.com/sluice/sluice/internal/config"
)

// The exit codes, which scripts rely on.
const (
	exitStopped     exitCode = 1
	exitUsage       exitCode = 2
	exitIncomplete  exitCode = 3
	exitInterrupted exitCode = 130
)

// exitCode is the error of a command that has already printed its message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// usageError is a mistake on the command line that a command finds after cobra has accepted it.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func (e usageError) Unwrap() error { return e.error }

func main() {
	paceCollections()
	failed, fail := context.WithCancelCause(context.Background())
	ctx, abort := signalContexts(failed)
	a := &app{abort: abort, fail: fail}
	cmd, err := a.root().ExecuteContextC(ctx)
	a.disconnect()
	err = cmp.Or(context.Cause(failed), err)
	code := a.exitCodeOf(ctx, err)
	switch {
	case err == nil || errors.As(err, new(exitCode)) || code == exitInterrupted:
	case a.started:
		fmt.Fprint(os.Stderr, paragraph("sluice: "+errorText(err)))
	default:
		fmt.Fprint(os.Stderr, paragraph(fmt.Sprintf("sluice: %v\nSee: %s --help", err, cmd.CommandPath())))
	}
	os.Exit(int(code))
}

func (a *app) exitCodeOf(ctx context.Context, err error) exitCode {
	var code exitCode
	switch {
	case err == nil || errors.As(err, &code):
		return code
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return exitInterrupted
	case !a.started, errors.As(err, new(usageError)), errors.Is(err, config.ErrInvalid), errors.Is(err, config.ErrNoKey),
		errors.Is(err, backend.ErrSettings), errors.Is(err, sluice.ErrRequest), errors.Is(err, events.ErrFilter):
		return exitUsage
	}
	return exitStopped
}

// signalContexts returns contexts that end at the first signal and at the second. A third signal kills the process.
func signalContexts(parent context.Context) (first, second context.Context) {
	first, drain := context.WithCancel(parent)
	second, abort := context.WithCancel(parent)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		drain()
		<-signals
		abort()
		signal.Stop(signals)
	}()
	return first, second
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "sluice",
		Short: "Fetch a universe of symbols as fast as one API key allows, and never faster",
		Long: `Fetch a universe of symbols as fast as one API key allows, and never faster.

To see it work, with no key or config:   sluice demo
To start with a vendor of your own:      sluice init`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		Version:           version(),
		PersistentPreRunE: a.start,
	}
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", "", "the config file (default $SLUICE_CONFIG, or sluice.yaml)")
	cobra.EnableCommandSorting = false
	root.AddCommand(
		a.demoCommand(), a.initCommand(), a.checkCommand(), a.universeCommand(), a.planCommand(), a.fetchCommand(),
		a.changesCommand(), a.exportCommand(), a.rebuildCommand(), a.showCommand(), a.verifyCommand(),
		a.runsCommand(), a.limitsCommand(), a.historyCommand(), a.eventsCommand(), a.workerCommand(),
		a.serveCommand(), a.schedulesCommand(), a.tokenCommand(), versionCommand(),
	)
	return root
}

// release is set by the linker in a release build.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(release, info.Main.Version)
	}
	return release
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			fmt.Printf("sluice %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
