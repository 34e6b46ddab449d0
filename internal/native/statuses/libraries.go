package statuses

import "github.com/accelkit/accelkit/accel/status"

// RuntimeCompiler returns the table of NVRTC or of hipRTC, which repeats its
// first twelve statuses under another prefix. The library's own rows follow.
func RuntimeCompiler(family, prefix string, own ...status.Row) *status.Table {
	e := prefix + "_ERROR_"
	return Table(family, append([]status.Row{
		Row(0, prefix+"_SUCCESS", Success),
		Row(1, e+"OUT_OF_MEMORY", OutOfHostMemory),
		Row(2, e+"PROGRAM_CREATION_FAILURE", Of(status.Internal, "the compiler could not set up a program")),
		Row(3, e+"INVALID_INPUT", InvalidValue),
		Row(4, e+"INVALID_PROGRAM", InvalidHandle),
		Row(5, e+"INVALID_OPTION", Of(status.CompileFailed, "the compiler refused an option").
			Advise("Check the source's flags, and that this release of the compiler supports the device's architecture.")),
		Row(6, e+"COMPILATION", DoesNotCompile),
		Row(7, e+"BUILTIN_OPERATION_FAILURE", Of(status.Unavailable, "the compiler could not load its built-in functions").
			Advise("Put the builtins library of the same release in the compiler library's directory.")),
		Row(8, e+"NO_NAME_EXPRESSIONS_AFTER_COMPILATION", Of(status.InvalidUsage, "a name was added to a program that is already compiled")),
		Row(9, e+"NO_LOWERED_NAMES_BEFORE_COMPILATION", Of(status.InvalidUsage, "a mangled name was asked of a program that is not yet compiled")),
		Row(10, e+"NAME_EXPRESSION_NOT_VALID", Of(status.InvalidArgument, "the expression names no kernel or variable")),
		Row(11, e+"INTERNAL_ERROR", Bug),
	}, own...)...)
}

// Collectives returns the table of NCCL or of a library modelled on it. They
// differ in their prefix, and in the name and runtime behind status 1.
func Collectives(family, prefix, unhandled, runtime string, own ...status.Row) *status.Table {
	debug := "Run again with NCCL_DEBUG=WARN, which prints the cause."
	if prefix != "nccl" {
		debug = "Turn on the library's log, which has the cause."
	}
	return Table(family, append([]status.Row{
		Row(0, prefix+"Success", Success),
		Row(1, prefix+unhandled, Of(status.Internal, "a "+runtime+" call failed inside the collective library").Advise(debug)),
		Row(2, prefix+"SystemError", Of(status.System, "a system call or the network failed").
			Advise(debug+" In a container, /dev/shm is often too small.")),
		Row(3, prefix+"InternalError", Bug.Advise(debug)),
		Row(4, prefix+"InvalidArgument", InvalidValue),
		Row(5, prefix+"InvalidUsage", Of(status.InvalidUsage, "the calls break a rule of the collective library").
			Advise("Give each rank a device of its own. "+debug)),
		Row(6, prefix+"RemoteError", PeerFailed),
		Row(7, prefix+"InProgress", Pending),
	}, own...)...)
}
