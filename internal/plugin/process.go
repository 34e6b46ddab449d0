package plugin

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
)

// process is a plugin's process, and go-plugin's runner for it. Its own runner
// takes the handshake from stdout, and kills a process but not its children.
type process struct {
	command  Command
	env      []string
	lifeline *lifeline

	handshake, output *outputPipe
	// relay reads the output to its end, and relayed is closed after that.
	relay   func(io.Reader)
	relayed chan struct{}

	mu     sync.Mutex
	cmd    *exec.Cmd
	killed bool
	exited chan struct{} // closed once it has been reaped
}

func pluginEnv(name string, level hclog.Level) []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return slices.Contains(privateVars, key) || key == "ACCEL_TRACE" // the trace is the program's to write
	})
	// A race in a plugin must end it, or it would pass go test -race unseen.
	race := strings.TrimSpace("halt_on_error=1 atexit_sleep_ms=0 " + os.Getenv("GORACE"))
	return append(env, nameVar+"="+name, levelVar+"="+level.String(), "GORACE="+race)
}

// Start implements runner.Runner.
func (p *process) Start(context.Context) (err error) {
	var theirs []*os.File
	defer func() {
		for _, f := range theirs {
			_ = f.Close()
		}
	}()
	life, theirLife, err := newLifeline()
	if err != nil {
		return err
	}
	p.lifeline, theirs = life, append(theirs, theirLife)
	for _, pipe := range []**outputPipe{&p.handshake, &p.output} {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		*pipe, theirs = &outputPipe{r}, append(theirs, w)
	}

	cmd := &exec.Cmd{
		Path: p.command.Path, Args: []string{"accel-driver-" + p.command.Name}, Env: p.env,
		ExtraFiles: theirs[:2], Stdout: theirs[2], Stderr: theirs[2],
		// In a group of its own, a terminal's Ctrl-C passes it by, and its children die with it.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.killed {
		return context.Canceled
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.relayed = cmd, make(chan struct{})
	go func() {
		defer close(p.relayed)
		p.relay(p.output)
	}()
	go p.reap()
	return nil
}

func (p *process) reap() {
	_ = p.cmd.Wait() // ProcessState has the same news
	p.kill()         // its children
	// A child that left the group may hold the pipes open for ever.
	for _, pipe := range []*outputPipe{p.handshake, p.output} {
		pipe.giveUpAfter(drainTime)
	}
	close(p.exited)
}

// kill ends the process group, or keeps it from starting.
func (p *process) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.exited: // the id may be another's by now
	default:
		if p.killed = true; p.cmd != nil {
			_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // fails only if the group is gone
		}
	}
}

// pid is 0 if the process never started.
func (p *process) pid() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd == nil {
		return 0
	}
	return p.cmd.Process.Pid
}

// closeFiles is called once Start has returned, if it was called.
func (p *process) closeFiles() {
	if p.pid() != 0 {
		<-p.relayed // the pipe has a deadline once the process is reaped
	}
	if p.lifeline != nil {
		_ = p.lifeline.conn.Close()
	}
	for _, pipe := range []*outputPipe{p.handshake, p.output} {
		if pipe != nil {
			_ = pipe.Close()
		}
	}
}

// describeExit says how a process ended, once its output has been read.
func (p *process) describeExit() string {
	select {
	case <-p.relayed:
	case <-time.After(drainTime):
	}
	if wait, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return fmt.Sprintf("was ended by signal %d (%v)", int(wait.Signal()), wait.Signal())
	}
	return fmt.Sprintf("exited with status %d", p.cmd.ProcessState.ExitCode())
}

// The rest of runner.Runner.

func (p *process) Diagnose(context.Context) string { return "" }
func (p *process) Stdout() io.ReadCloser           { return p.handshake }
func (p *process) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (p *process) Name() string                    { return "plugin" }
func (p *process) ID() string                      { return strconv.Itoa(p.pid()) }

// Wait returns no error for go-plugin to log: the caller gets a better one.
func (p *process) Wait(context.Context) error {
	<-p.exited
	return nil
}

// Kill gives a plugin that closed its handshake, and so is dying, time to show how.
func (p *process) Kill(context.Context) error {
	if p.pid() != 0 {
		select {
		case <-p.exited:
		case <-time.After(exitTime):
		}
	}
	p.kill()
	return nil
}

func (p *process) PluginToHost(network, address string) (string, string, error) {
	if network != "unix" {
		return "", "", fmt.Errorf("it listens on %s, not on a Unix socket", network)
	}
	return network, address, nil
}

func (p *process) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
