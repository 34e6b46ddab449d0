// NCCL, and RCCL, which has the same symbols.
#include "comm.h"

typedef struct { char internal[128]; } ncclUniqueId;
typedef struct { size_t size; unsigned magic, version; int blocking; } ncclConfig_t;

static const int statuses[COMM_RESULTS] = {
	[COMM_DEVICE_ERROR] = 1, [COMM_SYSTEM] = 2, [COMM_BAD_ARGUMENT] = 4, [COMM_BAD_USAGE] = 5, [COMM_PEER_GONE] = 6, [COMM_PENDING] = 7,
};

static element type_of(unsigned type) { return type < 10 ? (element[]){I8, U8, I32, U32, I64, U64, F16, F32, F64, BF16}[type] : NO_TYPE; }
static operator op_of(unsigned op) { return op < 5 ? (operator[]){SUM, PROD, MAX, MIN, AVG}[op] : NO_OP; }

static comm_result join(comm **c, int size, const ncclUniqueId *id, int rank, const ncclConfig_t *config) {
	if (config && (config->size < sizeof *config || config->magic != 0xcafebeef)) return COMM_BAD_ARGUMENT;
	return comm_join(c, id, sizeof *id, rank, size, !config || config->version < 21400 || config->blocking != 0);
}

// The one place where NCCL tells which CUDA it was built for.
__attribute__((used)) static const char banner[] = "NCCL version 2.29.3+cuda13.0";

EXPORT const char *ncclGetLastError(comm *c) { return comm_last_error; }
EXPORT int ncclCommGetAsyncError(comm *c, int *state) { return *state = injected(__func__) ?: statuses[comm_state(c)], 0; }

API(ncclGetVersion, (*version = 22903, COMM_OK), int *version)
API(ncclGetUniqueId, comm_new_id(id, sizeof *id), ncclUniqueId *id)
API(ncclCommInitRankConfig, join(c, size, &id, rank, config), comm **c, int size, ncclUniqueId id, int rank, ncclConfig_t *config)
API(ncclCommCount, comm_count(c, count), comm *c, int *count)
API(ncclCommFinalize, comm_finalize(c), comm *c)
API(ncclCommDestroy, comm_destroy(c, false), comm *c)
API(ncclCommAbort, comm_destroy(c, true), comm *c)
API(ncclGroupStart, comm_group_start(), void)
API(ncclGroupEnd, comm_group_end(), void)

// RCCL's direct all-gather is a group of sends and receives, and answers success while that is in progress.
static comm_result direct(comm_result r) { return vendor.rocm && r == COMM_PENDING ? COMM_OK : r; }

#define CALL(...) comm_enqueue((request){__VA_ARGS__, c, s})
API(ncclAllReduce, CALL(ALL_REDUCE, src, dst, count, type_of(type), op_of(op), 0),
	const void *src, void *dst, size_t count, int type, int op, comm *c, stream *s)
API(ncclReduceScatter, CALL(REDUCE_SCATTER, src, dst, count, type_of(type), op_of(op), 0),
	const void *src, void *dst, size_t count, int type, int op, comm *c, stream *s)
API(ncclReduce, CALL(REDUCE, src, dst, count, type_of(type), op_of(op), root),
	const void *src, void *dst, size_t count, int type, int op, int root, comm *c, stream *s)
API(ncclBroadcast, CALL(BROADCAST, src, dst, count, type_of(type), SUM, root),
	const void *src, void *dst, size_t count, int type, int root, comm *c, stream *s)
API(ncclAllGather, direct(CALL(ALL_GATHER, src, dst, count, type_of(type), SUM, 0)),
	const void *src, void *dst, size_t count, int type, comm *c, stream *s)
API(ncclSend, CALL(SEND, src, NULL, count, type_of(type), SUM, peer), const void *src, size_t count, int type, int peer, comm *c, stream *s)
API(ncclRecv, CALL(RECEIVE, NULL, dst, count, type_of(type), SUM, peer), void *dst, size_t count, int type, int peer, comm *c, stream *s)
