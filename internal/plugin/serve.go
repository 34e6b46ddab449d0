package plugin

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/adapter"
	"github.com/accelkit/accelkit/internal/plugin/activity"
	"github.com/accelkit/accelkit/internal/plugin/pb"
)

// requestedDriver is the name of the driver that this process is to serve. It is read as this package is initialised, before any code that imports
// it can start a child and pass the marker or the descriptors on.
var requestedDriver = takeMarker()

func takeMarker() string {
	name := os.Getenv(nameVar)
	if name != "" {
		_ = os.Unsetenv(nameVar) // cannot fail on Unix
		syscall.CloseOnExec(lifelineFD)
		syscall.CloseOnExec(handshakeFD)
	}
	return name
}

// RequestedDriver returns the name of the driver that this process was started to serve,
// or "" if it is not a plugin.
func RequestedDriver() string { return requestedDriver }

// RefuseInside returns an error if this process is a plugin, which must open no device of the program's.
func RefuseInside() error {
	if requestedDriver == "" {
		return nil
	}
	return status.Errorf(status.InvalidUsage, "cannot use a device inside the %s driver's plugin, "+
		"which runs the program's init functions again; open devices from main", requestedDriver)
}

// Serve runs this process as the plugin for d, and never returns.
func Serve(name string, d driver.Driver) {
	if requestedDriver == "" {
		fmt.Fprintf(os.Stderr, "This is accelkit's %s driver, of plugin protocol %d. Programs start it themselves.\n"+
			"Put it in ACCEL_DRIVER_PATH or PATH, and try: accelctl devices --device %s\n", name, Protocol, name)
		os.Exit(2)
	}
	// A write to the log of a dead program must not end us before we have cleaned up.
	// Nor must the SIGTERM that systemd and Slurm send to every process, while the
	// program finishes its work. They are caught and not ignored, which children would inherit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGTERM)

	stdout, stderr := os.Stdout, os.Stderr
	activity.Announce(stderr)
	log := hclog.New(&hclog.LoggerOptions{Output: stderr, JSONFormat: true, Level: hclog.LevelFromString(os.Getenv(levelVar))})
	s := &server{driver: adapter.Wrap(d), log: log}
	files, err := receiveFiles(os.Getenv(goplugin.EnvUnixSocketDir), s.flushCommunicators)
	if err != nil {
		log.Error("the lifeline to the program is missing", "error", err)
		os.Exit(1)
	}
	s.files = files
	s.file, _ = os.Executable() // only for messages
	// go-plugin reroutes both through gRPC, which loses the last output of a crash.
	restore := sync.OnceFunc(func() { os.Stdout, os.Stderr = stdout, stderr })

	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: handshake,
		Logger:          log,
		VersionedPlugins: service{register: func(g *grpc.Server) {
			pb.RegisterDriverServer(g, s)
			// This is the last of our code to run before go-plugin prints its handshake.
			for _, key := range privateVars {
				_ = os.Unsetenv(key)
			}
			os.Stdout = os.NewFile(handshakeFD, "handshake")
		}}.versions(),
		GRPCServer: func(opts []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(opts, grpc.MaxRecvMsgSize(math.MaxInt32), s.beforeEachCall(restore))...)
		},
	})
	files.exit(1) // a program ends its plugins with a signal, so go-plugin failed and has said why
}

// flushCommunicators closes a device whose program has gone without doing so, if it has had a
// communicator. A send ends once its data is in the library's buffers, and only closing delivers it.
func (s *server) flushCommunicators() {
	d := s.open.Load()
	if d == nil || !d.joined.Load() {
		return
	}
	closed := make(chan error, 1)
	go func() { closed <- d.shutDown() }()
	select {
	case <-closed: // nobody is left to tell of an error
	case <-time.After(closeTime):
	}
}

// beforeEachCall runs a function, and refuses a request that is not wholly understood.
func (s *server) beforeEachCall(do func()) grpc.ServerOption {
	return grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		do()
		// The other messages are go-plugin's.
		if m, ok := request.(proto.Message); ok && m.ProtoReflect().Descriptor().ParentFile() == pb.File_plugin_proto {
			if err := s.checkFields(m); err != nil {
				return reply(0, err)
			}
		}
		return handle(ctx, request)
	})
}
