package mpi

import (
	"slices"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/native/statuses"
)

var (
	openMPIStatus  = table("openmpi", func(c class) int { return c.openMPI })
	mpichStatus    = table("mpich", func(c class) int { return c.mpich })
	standardStatus = table("mpi-abi", func(c class) int { return c.standard })
)

func table(family string, number func(class) int) *status.Table {
	t := statuses.Table(family)
	for _, c := range classes {
		if number(c) != none {
			t.Rows = append(t.Rows, statuses.Row(number(c), c.name, c.meaning))
		}
	}
	slices.SortFunc(t.Rows, func(a, b status.Row) int { return a.Number - b.Number })
	return t
}

// class is an error class. The standard gives its name, and each ABI its number.
type class struct {
	name                     string
	openMPI, mpich, standard int
	meaning                  statuses.Meaning
}

const none = -1

// As of Open MPI 4.1, MPICH 4.0 and the standard ABI of MPI 5.0.
var classes = []class{
	{"MPI_SUCCESS", 0, 0, 0, statuses.Success},
	{"MPI_ERR_BUFFER", 1, 1, 1, statuses.Of(status.InvalidArgument, "a buffer is not valid")},
	{"MPI_ERR_COUNT", 2, 2, 2, statuses.Of(status.InvalidArgument, "a count is not valid")},
	{"MPI_ERR_TYPE", 3, 3, 3, statuses.Of(status.InvalidArgument, "a datatype is not valid")},
	{"MPI_ERR_TAG", 4, 4, 4, statuses.Of(status.InvalidArgument, "a tag is not valid")},
	{"MPI_ERR_COMM", 5, 5, 5, statuses.Of(status.InvalidArgument, "the communicator is not valid")},
	{"MPI_ERR_RANK", 6, 6, 6, statuses.Of(status.InvalidArgument, "a rank is out of range")},
	{"MPI_ERR_REQUEST", 7, 19, 7, statuses.Of(status.InvalidArgument, "a request is not valid")},
	{"MPI_ERR_ROOT", 8, 7, 8, statuses.Of(status.InvalidArgument, "the root is out of range")},
	{"MPI_ERR_GROUP", 9, 8, 9, statuses.Of(status.InvalidArgument, "a group is not valid")},
	{"MPI_ERR_OP", 10, 9, 10, statuses.Of(status.InvalidArgument, "the reduction is not valid")},
	{"MPI_ERR_TOPOLOGY", 11, 10, 11, statuses.Of(status.InvalidArgument, "the topology is not valid")},
	{"MPI_ERR_DIMS", 12, 11, 12, statuses.Of(status.InvalidArgument, "the dimensions are not valid")},
	{"MPI_ERR_ARG", 13, 12, 13, statuses.InvalidValue},
	{"MPI_ERR_UNKNOWN", 14, 13, 14, statuses.Bug},
	{"MPI_ERR_TRUNCATE", 15, 14, 15, statuses.Of(status.InvalidUsage, "a message is longer than the buffer that receives it")},
	{"MPI_ERR_OTHER", 16, 15, 16, statuses.Of(status.Internal, "MPI failed in a way that has no class")},
	{"MPI_ERR_INTERN", 17, 16, 17, statuses.Bug},
	{"MPI_ERR_IN_STATUS", 18, 17, 19, statuses.Of(status.Internal, "one of several requests failed, and its status says how")},
	{"MPI_ERR_PENDING", 19, 18, 18, statuses.Pending},
	{"MPI_ERR_ACCESS", 20, 20, 20, statuses.Of(status.System, "permission was denied")},
	{"MPI_ERR_AMODE", 21, 21, 21, statuses.Of(status.InvalidArgument, "the file's access mode is not valid")},
	{"MPI_ERR_ASSERT", 22, 53, 22, statuses.Of(status.InvalidArgument, "a window's assertion is not valid")},
	{"MPI_ERR_BAD_FILE", 23, 22, 23, statuses.Of(status.InvalidArgument, "the file's name is not valid")},
	{"MPI_ERR_BASE", 24, 46, 24, statuses.Of(status.InvalidArgument, "the address is not one that MPI allocated")},
	{"MPI_ERR_CONVERSION", 25, 23, 25, statuses.Of(status.Internal, "the program's conversion function failed")},
	{"MPI_ERR_DISP", 26, 52, 26, statuses.Of(status.InvalidArgument, "a displacement is not valid")},
	{"MPI_ERR_DUP_DATAREP", 27, 24, 27, statuses.Of(status.InvalidUsage, "the data representation is registered already")},
	{"MPI_ERR_FILE_EXISTS", 28, 25, 28, statuses.Of(status.System, "the file exists already")},
	{"MPI_ERR_FILE_IN_USE", 29, 26, 29, statuses.Busy("another process has the file open")},
	{"MPI_ERR_FILE", 30, 27, 30, statuses.Of(status.InvalidArgument, "the file handle is not valid")},
	{"MPI_ERR_INFO_KEY", 31, 29, 31, statuses.Of(status.InvalidArgument, "an info key is too long")},
	{"MPI_ERR_INFO_NOKEY", 32, 31, 32, statuses.Of(status.InvalidArgument, "the info object has no such key")},
	{"MPI_ERR_INFO_VALUE", 33, 30, 33, statuses.Of(status.InvalidArgument, "an info value is too long")},
	{"MPI_ERR_INFO", 34, 28, 34, statuses.Of(status.InvalidArgument, "the info object is not valid")},
	{"MPI_ERR_IO", 35, 32, 35, statuses.Of(status.System, "a read or a write failed")},
	{"MPI_ERR_KEYVAL", 36, 48, 36, statuses.Of(status.InvalidArgument, "an attribute's key is not valid")},
	{"MPI_ERR_LOCKTYPE", 37, 47, 37, statuses.Of(status.InvalidArgument, "the kind of lock is not valid")},
	{"MPI_ERR_NAME", 38, 33, 38, statuses.Of(status.Unavailable, "no service has that name")},
	{"MPI_ERR_NO_MEM", 39, 34, 39, statuses.OutOfHostMemory},
	{"MPI_ERR_NOT_SAME", 40, 35, 40, statuses.Of(status.InvalidUsage, "the ranks differ in their arguments, or in the order of their calls")},
	{"MPI_ERR_NO_SPACE", 41, 36, 41, statuses.Of(status.System, "the disk is full")},
	{"MPI_ERR_NO_SUCH_FILE", 42, 37, 42, statuses.FileNotFound},
	{"MPI_ERR_PORT", 43, 38, 43, statuses.Of(status.InvalidArgument, "the port's name is not valid")},
	{"MPI_ERR_QUOTA", 44, 39, 44, statuses.Of(status.System, "the disk quota is used up")},
	{"MPI_ERR_READ_ONLY", 45, 40, 45, statuses.Of(status.System, "the file or its file system is read-only")},
	{"MPI_ERR_RMA_CONFLICT", 46, 49, 47, statuses.Of(status.InvalidUsage, "accesses to a window conflict")},
	{"MPI_ERR_RMA_SYNC", 47, 50, 50, statuses.Of(status.InvalidUsage, "accesses to a window are wrongly synchronised")},
	{"MPI_ERR_SERVICE", 48, 41, 51, statuses.Of(status.InvalidArgument, "the service's name was not published")},
	{"MPI_ERR_SIZE", 49, 51, 52, statuses.Of(status.InvalidArgument, "a size is not valid")},
	{"MPI_ERR_SPAWN", 50, 42, 53, statuses.Of(status.System, "processes could not be started")},
	{"MPI_ERR_UNSUPPORTED_DATAREP", 51, 43, 54, statuses.Of(status.Unsupported, "the data representation is not supported")},
	{"MPI_ERR_UNSUPPORTED_OPERATION", 52, 44, 55, statuses.Of(status.Unsupported, "the file does not allow this operation")},
	{"MPI_ERR_WIN", 53, 45, 56, statuses.Of(status.InvalidArgument, "the window is not valid")},
	{"MPI_T_ERR_MEMORY", 54, 59, 1005, statuses.OutOfHostMemory},
	{"MPI_T_ERR_NOT_INITIALIZED", 55, 60, 1003, statuses.NotInitialized},
	{"MPI_T_ERR_CANNOT_INIT", 56, 61, 1001, statuses.Of(status.InvalidUsage, "the tool interface cannot be initialised now")},
	{"MPI_T_ERR_INVALID_INDEX", 57, 62, 1007, statuses.Of(status.InvalidArgument, "an index is not valid")},
	{"MPI_T_ERR_INVALID_ITEM", 58, 63, 1008, statuses.Of(status.InvalidArgument, "an item is out of range")},
	{"MPI_T_ERR_INVALID_HANDLE", 59, 64, 1010, statuses.InvalidHandle},
	{"MPI_T_ERR_OUT_OF_HANDLES", 60, 65, 1012, statuses.Of(status.Unavailable, "there are no handles left")},
	{"MPI_T_ERR_OUT_OF_SESSIONS", 61, 66, 1013, statuses.Of(status.Unavailable, "there are no sessions left")},
	{"MPI_T_ERR_INVALID_SESSION", 62, 67, 1009, statuses.Of(status.InvalidArgument, "the session is not valid")},
	{"MPI_T_ERR_CVAR_SET_NOT_NOW", 63, 68, 1014, statuses.Of(status.InvalidUsage, "the variable cannot be set now")},
	{"MPI_T_ERR_CVAR_SET_NEVER", 64, 69, 1015, statuses.Of(status.InvalidUsage, "the variable can no longer be set")},
	{"MPI_T_ERR_PVAR_NO_STARTSTOP", 65, 70, 1017, statuses.Of(status.InvalidUsage, "the variable cannot be started or stopped")},
	{"MPI_T_ERR_PVAR_NO_WRITE", 66, 71, 1016, statuses.Of(status.InvalidUsage, "the variable cannot be written or reset")},
	{"MPI_T_ERR_PVAR_NO_ATOMIC", 67, 72, 1018, statuses.Of(status.InvalidUsage, "the variable cannot be read and reset at once")},
	{"MPI_ERR_RMA_RANGE", 68, 55, 48, statuses.Of(status.InvalidArgument, "the target is outside its window")},
	{"MPI_ERR_RMA_ATTACH", 69, 56, 46, statuses.Of(status.System, "the memory could not be attached to the window")},
	{"MPI_ERR_RMA_FLAVOR", 70, 58, 57, statuses.Of(status.InvalidUsage, "the window is of the wrong kind for this call")},
	{"MPI_ERR_RMA_SHARED", 71, 57, 49, statuses.Of(status.Unsupported, "the ranks cannot share this memory")},
	{"MPI_T_ERR_INVALID", 72, 74, 1006, statuses.Of(status.InvalidUsage, "the tool interface was misused")},
	{"MPI_T_ERR_INVALID_NAME", 73, 73, 1011, statuses.Of(status.InvalidArgument, "no variable or category has that name")},
	{"MPI_ERR_SESSION", none, 75, 60, statuses.Of(status.InvalidArgument, "the session is not valid")},
	{"MPI_ERR_PROC_ABORTED", none, 76, 58, statuses.PeerFailed},
	{"MPI_ERR_VALUE_TOO_LARGE", none, 77, 59, statuses.Of(status.InvalidArgument, "a value is too large for where it is to be stored")},
	{"MPI_T_ERR_NOT_SUPPORTED", none, 78, 1004, statuses.Of(status.Unsupported, "the tool interface does not support this")},
	{"MPIX_ERR_PROC_FAILED", none, 101, none, statuses.PeerFailed},
	{"MPIX_ERR_PROC_FAILED_PENDING", none, 102, none, statuses.PeerFailed},
	{"MPIX_ERR_REVOKED", none, 103, none, statuses.Of(status.Remote, "another rank revoked the communicator")},
	{"MPIX_ERR_EAGAIN", none, 104, none, statuses.Busy("MPI cannot take the operation now")},
	{"MPIX_ERR_NOREQ", none, 105, none, statuses.Of(status.Unavailable, "MPI has no requests left")},
	{"MPI_ERR_ERRHANDLER", none, none, 61, statuses.Of(status.InvalidArgument, "the error handler is not valid")},
	{"MPI_ERR_ABI", none, none, 62, statuses.Of(status.InvalidUsage, "a setting of the ABI was refused")},
	{"MPI_T_ERR_NOT_ACCESSIBLE", none, none, 1002, statuses.Of(status.Unavailable, "the tool interface cannot reach this now")},
}
