// CNDrv 2.15, CNRTC 0.5 and CNCL 1.25. The declarations restate those of
// Cambricon's public headers, not the driver's bindings, so that the two can disagree.
#include "comm.h"

const struct vendor vendor = {"CN_VISIBLE_DEVICES", "mtp_592", .stream_faults = true};

static const int statuses[RESULTS] = {
	[NOT_READY] = 1, [NOT_INITIALIZED] = 100002, [NO_DEVICE] = 100004, [BAD_DEVICE] = 100005, [BAD_VALUE] = 100006,
	[ALREADY_PINNED] = 100006, [NOT_PINNED] = 100006, [BAD_HANDLE] = 100014, [NO_MEMORY] = 100100, [ILLEGAL_ADDRESS] = 100131,
	[TRAPPED] = 100133, [NO_CONTEXT] = 100201, [NOT_FOUND] = 100301, [BAD_IMAGE] = 101313, [WRONG_ARCH] = 101315,
};

// A device is a handle of 64 bits. This one's is neither its ordinal nor as short as an int.
typedef uint64_t CNdev;
static const CNdev first_device = 0xca3b000000000100;
static int ordinal_of(CNdev dev) { return dev - first_device < 256 ? (int)(dev - first_device) : -1; }

enum { MAX_TASKS = 65535 };

static result attribute(int *value, int which, CNdev dev) {
	TRY(device_at(ordinal_of(dev), NULL));
	switch (which) {
	case 0x201: case 0x202: case 0x203: return *value = MAX_TASKS, OK;
	case 0x205: return *value = 2, OK; // clusters
	case 0x206: return *value = 4, OK; // cores in each
	case 0x20a: return *value = atoi(settings.arch + strlen("mtp_")), OK;
	case 0x302: return *value = 512 << 10, OK; // NRAM
	default: return BAD_VALUE;
	}
}

static result copy_any_way(void *dst, const void *src, uint64_t bytes, stream *queue) {
	device *d;
	TRY(context_get(&d));
	const bool to = memory_is(d, dst, 1, DEVICE_MEMORY), from = memory_is(d, src, 1, DEVICE_MEMORY);
	return (to && from ? copy_on_device : to ? copy_to_device : copy_to_host)(dst, src, bytes, queue);
}

// The header does not promise a distance backwards.
static result elapsed(float *milliseconds, event *start, event *end) {
	TRY(event_elapsed(milliseconds, start, end));
	return *milliseconds < 0 ? BAD_VALUE : OK;
}

API(cnInit, initialize(flags), unsigned flags)
API(cnGetLibVersion, (*major = settings.version ?: 2, *minor = 15, *patch = 5, OK), int *major, int *minor, int *patch)
API(cnDeviceGetCount, device_count(count), int *count)
API(cnDeviceGet, (*dev = first_device + ordinal, device_at(ordinal, NULL)), CNdev *dev, int ordinal)
API(cnDeviceGetName, device_name(name, length, ordinal_of(dev)), char *name, unsigned length, CNdev dev)
API(cnDeviceGetUuid, device_uuid(uuid, ordinal_of(dev)), unsigned char *uuid, CNdev dev)
API(cnDeviceGetPCIBusId, device_pci(address, length, ordinal_of(dev)), char *address, int length, CNdev dev)
API(cnDeviceTotalMem, (*bytes = settings.memory, device_at(ordinal_of(dev), NULL)), uint64_t *bytes, CNdev dev)
API(cnDeviceGetAttribute, attribute(value, which, dev), int *value, int which, CNdev dev)

API(cnSharedContextAcquire, context_retain(context, ordinal_of(dev)), device **context, CNdev dev)
API(cnSharedContextRelease, context_release(ordinal_of(dev)), CNdev dev)
API(cnCtxSetCurrent, context_set(context), device *context)
API(cnCtxSync, device_synchronize(false), void)
API(cnCtxGetQueuePriorityRange, (*lowest = 7, *highest = 0, context_get(&(device *){0})), int *lowest, int *highest)

API(cnMemGetInfo, memory_info(available, total), uint64_t *available, uint64_t *total)
API(cnMalloc, memory_alloc(address, bytes, DEVICE_MEMORY), void **address, uint64_t bytes)
API(cnFree, memory_free(address, DEVICE_MEMORY), void *address)
API(cnMallocHost, memory_alloc(pointer, bytes, OWN_HOST), void **pointer, uint64_t bytes)
API(cnFreeHost, memory_free(pointer, OWN_HOST), void *pointer)
API(cnMemcpyAsync_V3, copy_any_way(dst, src, bytes, queue), void *dst, void *src, uint64_t bytes, stream *queue)
API(cnMemcpyHtoDAsync, copy_to_device(dst, src, bytes, queue), void *dst, const void *src, uint64_t bytes, stream *queue)
API(cnMemcpyDtoHAsync, copy_to_host(dst, src, bytes, queue), void *dst, void *src, uint64_t bytes, stream *queue)
API(cnMemcpyDtoDAsync, copy_on_device(dst, src, bytes, queue), void *dst, void *src, uint64_t bytes, stream *queue)
API(cnMemsetD8Async, memory_set(dst, value, 1, count, queue), void *dst, unsigned char value, uint64_t count, stream *queue)
API(cnMemsetD16Async, memory_set(dst, value, 2, count, queue), void *dst, unsigned short value, uint64_t count, stream *queue)
API(cnMemsetD32Async, memory_set(dst, value, 4, count, queue), void *dst, unsigned value, uint64_t count, stream *queue)

API(cnCreateQueueWithPriority, flags ? BAD_VALUE : stream_create(queue), stream **queue, unsigned flags, int priority)
API(cnDestroyQueue, stream_destroy(queue), stream *queue)
API(cnQueryQueue, stream_query(queue), stream *queue)
API(cnQueueWaitNotifier, stream_wait(queue, notifier), stream *queue, event *notifier)
API(cnCreateNotifier, flags & ~6 ? BAD_VALUE : event_create(notifier, flags == 0), event **notifier, unsigned flags)
API(cnDestroyNotifier, event_destroy(notifier), event *notifier)
API(cnPlaceNotifier, event_record(notifier, queue), event *notifier, stream *queue)
API(cnQueryNotifier, event_query(notifier, false), event *notifier)
API(cnWaitNotifier, event_query(notifier, true), event *notifier)
API(cnNotifierElapsedTime, elapsed(milliseconds, start, end), float *milliseconds, event *start, event *end)

API(cnModuleLoadFatBinary, module_load(m, image), const void *image, module **m)
API(cnModuleUnload, module_unload(m), module *m)
API(cnModuleGetKernel, module_function(kernel, m, name), module *m, const char *name, function **kernel)
// Only the block class, 1.
API(cnInvokeKernel,
	class != 1 || reserved || extra || x > MAX_TASKS || y > MAX_TASKS || z > MAX_TASKS ? BAD_VALUE
		: launch(kernel, ((unsigned[]){x, y, z}), ((unsigned[]){1, 1, 1}), 0, queue, params),
	function *kernel, unsigned x, unsigned y, unsigned z, int class, unsigned reserved, stream *queue, void **params, void **extra)

// CNRTC, whose sizes have 32 bits.
enum { CODE_EXISTS = 2, NO_SOURCE = 3, DOUBLE_FREE = 4, BAD_OPTION = 6, COMPILE_ERROR = 10, NO_FATBIN_OPTION = 21 };

EXPORT int cnrtcVersion(int *major, int *minor) { return *major = 0, *minor = 5, 0; }

EXPORT int cnrtcCreateCode(program **code, const char *source, const char *name, int count, const char **headers, const char **names) {
	if (name || count || headers || names) misuse("a reserved parameter of cnrtcCreateCode was used");
	RETURN_STATUS(*code ? CODE_EXISTS : !source ? NO_SOURCE : (*code = program_new(source, NULL), 0));
}

EXPORT int cnrtcDestroyCode(program **code) { return *code ? program_free(*code), *code = NULL, 0 : DOUBLE_FREE; }

EXPORT int cnrtcCompileCode(program *code, int count, const char **options) {
	const char *arch = option_value(count, options, "--bang-mlu-arch=");
	if (!arch) return BAD_OPTION;
	const bool built = program_build(code, arch, 1, count, options);
	if (!option_value(count, options, "--bang-fatbin-only")) code->image_size = 0;
	RETURN_STATUS(built ? 0 : COMPILE_ERROR);
}

EXPORT int cnrtcGetFatBinarySize(program *code, unsigned *size) { return (*size = code->image_size) ? 0 : NO_FATBIN_OPTION; }
EXPORT int cnrtcGetFatBinary(program *code, void *image) { return code->image_size ? memcpy(image, code->image, code->image_size), 0 : NO_FATBIN_OPTION; }
EXPORT int cnrtcGetCompilationLogSize(program *code, unsigned *size) { return *size = strlen(code->log), 0; }
EXPORT int cnrtcGetCompilationLog(program *code, char *log) { return strcpy(log, code->log), 0; }

// CNCL, whose calls all block.
typedef struct { char data[128]; uint64_t hash; } clique_id;

static const int cncl_statuses[COMM_RESULTS] = {
	[COMM_SYSTEM] = 0x02, [COMM_DEVICE_ERROR] = 0x03, [COMM_PENDING] = 0x06, [COMM_BAD_ARGUMENT] = 0x07, [COMM_PEER_GONE] = 0x16, [COMM_BAD_USAGE] = 0x51,
};
#define CNCL(name, call, ...) EXPORT int name(__VA_ARGS__) { RETURN_STATUS(cncl_statuses[call]); }

static element type_of(unsigned type) {
	static const element types[][4] = {{F16, BF16, F32, NO_TYPE}, {I8, I16, I32, I64}, {U8, U16, U32, U64}};
	return type >= 0x10 && type < 0x40 && type % 16 < 4 ? types[type / 16 - 1][type % 16] : NO_TYPE;
}

static operator op_of(unsigned op) { return op < 4 ? (operator[]){SUM, PROD, MAX, MIN}[op] : NO_OP; }

static comm_result init_comms(comm **comms, int count, const int *devices, const int *ranks, int size, const clique_id *id) {
	device *d;
	if (count != 1 || context_get(&d) != OK || devices[0] != d->ordinal) return COMM_BAD_ARGUMENT;
	return comm_join(comms, id, sizeof *id, ranks[0], size, true);
}

CNCL(cnclGetLibVersion, (*major = 1, *minor = 25, *patch = 0, COMM_OK), int *major, int *minor, int *patch)
CNCL(cnclGetCliqueId, comm_new_id(id, sizeof *id), clique_id *id)
CNCL(cnclInitComms, init_comms(comms, count, devices, ranks, size, id), comm **comms, int count, const int *devices, const int *ranks, int size, clique_id *id)
// "In progress" here means that operations are still running.
CNCL(cnclGetCommAsyncError, comm_state(c) ?: comm_busy(c) ? COMM_PENDING : COMM_OK, comm *c)
CNCL(cnclFreeComm, comm_destroy(c, false), comm *c)
CNCL(cnclAbortComm, comm_destroy(c, true), comm *c)
CNCL(cnclGroupStart, comm_group_start(), void)
CNCL(cnclGroupEnd, comm_group_end(), void)

#define CALL(...) comm_enqueue((request){__VA_ARGS__, c, queue})
CNCL(cnclAllReduce, CALL(ALL_REDUCE, src, dst, count, type_of(type), op_of(op), 0),
	const void *src, void *dst, size_t count, int type, int op, comm *c, stream *queue)
CNCL(cnclReduceScatter, CALL(REDUCE_SCATTER, src, dst, count, type_of(type), op_of(op), 0),
	const void *src, void *dst, size_t count, int type, int op, comm *c, stream *queue)
CNCL(cnclReduce, CALL(REDUCE, src, dst, count, type_of(type), op_of(op), root),
	const void *src, void *dst, size_t count, int type, int op, int root, comm *c, stream *queue)
CNCL(cnclBroadcast, CALL(BROADCAST, src, dst, count, type_of(type), SUM, root),
	const void *src, void *dst, size_t count, int type, int root, comm *c, stream *queue)
CNCL(cnclAllGather, CALL(ALL_GATHER, src, dst, count, type_of(type), SUM, 0),
	const void *src, void *dst, size_t count, int type, comm *c, stream *queue)
CNCL(cnclSend, CALL(SEND, buffer, NULL, count, type_of(type), SUM, peer), void *buffer, size_t count, int type, int peer, comm *c, stream *queue)
CNCL(cnclRecv, CALL(RECEIVE, NULL, buffer, count, type_of(type), SUM, peer), void *buffer, size_t count, int type, int peer, comm *c, stream *queue)
