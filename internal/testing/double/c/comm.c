// Communicators. Ranks share a memfd, which has a pipe from each to each. As on a
// network, a rank that needs one that has gone gets an error in the background,
// and its operation stays on the stream until the communicator is aborted.
#include "comm.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

enum { PIPE_SIZE = 128 << 10, ID_MAGIC = 0xd0b1e1d };

typedef struct {
	_Atomic uint64_t written, read;
	char bytes[PIPE_SIZE];
} pipe_t;

// What the ranks of a communicator share.
typedef struct {
	_Atomic unsigned doorbell, sleepers;
	_Atomic int joined, aborting;
	struct { _Atomic int pid, gone, device, size; } ranks[MAX_RANKS];
	pipe_t pipes[MAX_RANKS][MAX_RANKS];
	atomic_bool offered[MAX_RANKS][MAX_RANKS][2]; // a rank's end of a connection to a peer, to send or to receive
	_Alignas(65536) char heaps[];
} control_block;

#define CONTROL_SIZE (sizeof(control_block) + (size_t)MAX_RANKS * HEAP_SIZE)

// The requests of one group, which run as one operation.
typedef struct {
	comm *comm;
	int count;
	request requests[];
} batch;

struct comm {
	control_block *control;
	device *device;
	int rank, size;
	bool blocking, joined, warm;
	atomic_bool aborted, freed, in_call;
	_Atomic comm_result failure;
	atomic_int running;
	int polls; // until what is deferred is done
	batch *deferred;
	comm **job; // of the thread whose call was last deferred, until it is collected
};

// The rest of an id is a pattern, so that one passed wrongly is noticed.
typedef struct { int magic, pid, file; } id_head;

const char *_Atomic comm_last_error = "";

static comm_result fail_with(comm_result r, const char *why) { return comm_last_error = why, r; }

// Before 2.27, NCCL keeps the job of a call that is deferred in the calling thread's
// storage. The communicator's next call collects it, and a poll does not.
static _Thread_local comm *job;

static void collect_job(comm *c) {
	if (c->job) *c->job = NULL, c->job = NULL;
}

static void check_no_job(void) {
	if (job) misuse("a thread made a call while it had the job of another communicator");
}

static comm_result defer_call(comm *c, int polls) {
	check_no_job();
	job = c, c->job = &job, c->polls = polls;
	return COMM_PENDING;
}

static atomic_int connecting;

// For tests: how many operations have been deferred and are not yet on a stream.
EXPORT int double_connecting(void) { return connecting; }

comm_result comm_new_id(void *id, size_t size) {
	const id_head head = {ID_MAGIC, getpid(), memfd_create("comm", MFD_CLOEXEC)};
	if (head.file < 0 || ftruncate(head.file, CONTROL_SIZE)) return fail_with(COMM_SYSTEM, "no shared memory");
	for (size_t i = 0; i < size; i++) ((unsigned char *)id)[i] = i;
	memcpy((char *)id + 4, &head, sizeof head); // NVSHMEM keeps a version in front
	return COMM_OK;
}

unsigned comm_doorbell(comm *c) { return c->control->doorbell; }

void comm_ring(comm *c) {
	c->control->doorbell++;
	if (c->control->sleepers) syscall(SYS_futex, &c->control->doorbell, FUTEX_WAKE, INT_MAX);
}

void comm_sleep(comm *c, unsigned doorbell) {
	c->control->sleepers++;
	syscall(SYS_futex, &c->control->doorbell, FUTEX_WAIT, doorbell, &(struct timespec){.tv_nsec = 10000000});
	c->control->sleepers--;
}

char *comm_heap(comm *c, int rank) { return c->control->heaps + (size_t)rank * HEAP_SIZE; }

static bool gone(comm *c, int rank) {
	const int pid = c->control->ranks[rank].pid;
	return c->control->ranks[rank].gone || (pid && kill(pid, 0));
}

static void check_joined(comm *c) {
	for (int rank = 0; rank < MAX_RANKS && !c->failure; rank++) {
		const typeof(*c->control->ranks) *state = &c->control->ranks[rank];
		if (state->size && state->size != c->size) c->failure = fail_with(COMM_BAD_USAGE, "the ranks disagree on their number");
	}
	if (c->control->joined < c->size) {
		for (int rank = 0; rank < c->size && !c->failure; rank++)
			if (gone(c, rank) && c->control->joined < c->size) c->failure = fail_with(COMM_PEER_GONE, "a rank went while the others were joining");
		return;
	}
	c->joined = true;
	for (int a = 0; a < c->size; a++)
		for (int b = 0; b < a; b++)
			if (c->control->ranks[a].device == c->control->ranks[b].device) c->failure = fail_with(COMM_BAD_USAGE, "two ranks are on one device");
}

comm_result comm_join(comm **joined, const void *id, size_t id_size, int rank, int size, bool blocking) {
	device *d;
	if (context_get(&d) != OK) return fail_with(COMM_DEVICE_ERROR, "the thread has no working device");
	id_head head;
	memcpy(&head, (const char *)id + 4, sizeof head);
	bool valid = head.magic == ID_MAGIC && rank >= 0 && rank < size && size <= MAX_RANKS;
	for (size_t i = 4 + sizeof head; i < id_size; i++) valid &= ((const unsigned char *)id)[i] == i;
	if (!valid) return fail_with(COMM_BAD_ARGUMENT, "a bad id, rank or size");
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/fd/%d", head.pid, head.file);
	const int file = open(path, O_RDWR | O_CLOEXEC);
	control_block *b = mmap(NULL, CONTROL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
	close(file);
	if (b == MAP_FAILED) return fail_with(COMM_PEER_GONE, "the process that made the id is gone");
	if (atomic_exchange(&b->ranks[rank].pid, getpid())) return munmap(b, CONTROL_SIZE), fail_with(COMM_BAD_USAGE, "the rank has joined already");

	comm *c = *joined = calloc(1, sizeof *c);
	c->control = b, c->device = d, c->rank = rank, c->size = size, c->blocking = blocking;
	count_object(d, 1);
	b->ranks[rank].device = d->number, b->ranks[rank].size = size, b->joined++;
	comm_ring(c);
	if (!blocking && !settings.blocking_join) return defer_call(c, 0);
	for (unsigned doorbell; doorbell = comm_doorbell(c), check_joined(c), !c->joined && !c->failure;) comm_sleep(c, doorbell);
	return c->failure;
}

typedef struct {
	bool receive;
	int peer;
	char *bytes;
	size_t left;
} transfer;

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static bool advance(comm *c, transfer *t) {
	pipe_t *p = t->receive ? &c->control->pipes[t->peer][c->rank] : &c->control->pipes[c->rank][t->peer];
	_Atomic uint64_t *mine = t->receive ? &p->read : &p->written;
	const size_t filled = p->written - p->read, at = *mine % PIPE_SIZE;
	const size_t n = least(least(t->left, PIPE_SIZE - at), t->receive ? filled : PIPE_SIZE - filled);
	t->receive ? memcpy(t->bytes, p->bytes + at, n) : memcpy(p->bytes + at, t->bytes, n);
	*mine += n, t->bytes += n, t->left -= n;
	return n > 0;
}

// Runs all transfers at once, but those of one pipe in order. Returns whether they ended.
static bool exchange(comm *c, transfer *transfers, int count) {
	while (!c->aborted && !stream_faulted(c->device)) {
		const unsigned doorbell = comm_doorbell(c);
		bool taken[2][MAX_RANKS] = {0}, left = false, moved = false;
		for (transfer *t = transfers; t < transfers + count; t++) {
			if (!t->left || taken[t->receive][t->peer]) continue;
			// It asks first, since a rank may do its part and then go.
			const bool peer_gone = !settings.silent_peers && gone(c, t->peer);
			if (advance(c, t)) moved = true;
			else if (peer_gone) c->failure = fail_with(COMM_PEER_GONE, "a rank has closed its connection");
			left |= taken[t->receive][t->peer] = t->left > 0;
		}
		if (moved) comm_ring(c);
		if (!left) return true;
		if (!moved) comm_sleep(c, doorbell);
	}
	return false;
}

void comm_barrier(comm *c) {
	char tokens[MAX_RANKS + 1] = {0};
	transfer transfers[2 * MAX_RANKS], *t = transfers;
	for (int peer = 0; peer < c->size; peer++) *t++ = (transfer){false, peer, tokens + MAX_RANKS, 1}, *t++ = (transfer){true, peer, tokens + peer, 1};
	exchange(c, transfers, t - transfers);
}

static void run_collective(comm *c, const request *k) {
	const size_t share = k->count * element_size(k->type);
	const bool takes = k->kind != REDUCE || c->rank == k->peer;
	char *inputs = malloc(share * c->size + 1);
	transfer transfers[2 * MAX_RANKS], *t = transfers;
	for (int peer = 0; peer < c->size; peer++) {
		if (k->kind == BROADCAST ? c->rank == k->peer : k->kind != REDUCE || peer == k->peer)
			*t++ = (transfer){false, peer, (char *)k->src + (k->kind == REDUCE_SCATTER ? peer * share : 0), share};
		if (k->kind == BROADCAST ? peer == k->peer : takes) *t++ = (transfer){true, peer, inputs + peer * share, share};
	}
	if (exchange(c, transfers, t - transfers) && takes) {
		if (k->kind == BROADCAST) memcpy(k->dst, inputs + k->peer * share, share);
		else if (k->kind == ALL_GATHER) memcpy(k->dst, inputs, share * c->size);
		else reduce(k->dst, inputs, c->size, k->count, k->type, k->op);
	}
	free(inputs);
}

static void run_batch(device *d, op *o) {
	batch *b = o->data;
	transfer transfers[b->count], *t = transfers;
	for (const request *k = b->requests; k < b->requests + b->count; k++) {
		if (k->kind < SEND) run_collective(b->comm, k);
		else *t++ = (transfer){k->kind == RECEIVE, k->peer, k->kind == RECEIVE ? k->dst : (char *)k->src, k->count * element_size(k->type)};
	}
	exchange(b->comm, transfers, t - transfers);
	b->comm->running--;
}

static comm_result queue(batch *b) {
	b->comm->running++;
	const result r = stream_add(b->requests[0].stream, (op){run_batch, .data = b, .always = true});
	return r == OK ? COMM_OK : fail_with(COMM_DEVICE_ERROR, "a launch failed, since the device has faulted");
}

// A communicator is for one thread at a time.
static void begin_call(comm *c) {
	if (c->freed) misuse("a communicator was used after it was destroyed or aborted");
	if (atomic_exchange(&c->in_call, true)) misuse("two threads are in one communicator");
}

static comm_result end_call(comm *c, comm_result r) { return c->in_call = false, r; }

// As NCCL does, a group connects all its sends and receives before any begins, which takes each peer's matching call.
static bool connect_peers(comm *c, const batch *b) {
	bool connected = true;
	for (const request *k = b->requests; k < b->requests + b->count; k++) {
		if (k->kind < SEND) continue;
		const bool receive = k->kind == RECEIVE, peer_gone = !settings.silent_peers && gone(c, k->peer);
		c->control->offered[c->rank][k->peer][receive] = true;
		if (c->control->offered[k->peer][c->rank][!receive]) continue;
		if (peer_gone) c->failure = fail_with(COMM_PEER_GONE, "a rank went before it had connected");
		connected = false;
	}
	return connected;
}

comm_result comm_state(comm *c) {
	begin_call(c);
	if (!c->joined && !c->failure) check_joined(c);
	const bool connected = !c->deferred || connect_peers(c, c->deferred);
	if (connected && c->polls && !--c->polls && c->deferred) {
		const comm_result r = queue(c->deferred);
		c->deferred = NULL, connecting--;
		if (r != COMM_OK) c->failure = r;
	}
	return end_call(c, c->failure ? c->failure : c->polls || !c->joined ? COMM_PENDING : COMM_OK);
}

static comm_result ready(comm *c) {
	if (c->failure) return c->failure;
	if (c->polls || !c->joined) return fail_with(COMM_BAD_ARGUMENT, "the call before this one is still in progress");
	collect_job(c);
	return COMM_OK;
}

comm_result comm_count(comm *c, int *count) { return begin_call(c), *count = c->size, end_call(c, ready(c)); }

bool comm_busy(comm *c) { return c->running > 0; }

static _Thread_local struct {
	int depth;
	batch *batch;
} group;

comm_result comm_group_start(void) { return group.depth++, COMM_OK; }

comm_result comm_group_end(void) {
	if (!group.depth) return fail_with(COMM_BAD_USAGE, "no group has been started");
	batch *b = group.batch;
	if (--group.depth || !b) return COMM_OK;
	group.batch = NULL;
	comm *c = b->comm;
	begin_call(c);
	// The first operation has to connect, and so may any send or receive.
	if (c->blocking || (c->warm && b->requests[0].kind < SEND)) return end_call(c, queue(b));
	c->warm |= b->requests[0].kind < SEND, c->deferred = b, connecting++;
	return end_call(c, defer_call(c, 2));
}

static comm_result check_request(const request *k) {
	comm *c = k->comm;
	device *d;
	const comm_result r = ready(c);
	if (r != COMM_OK) return r;
	check_no_job();
	if (stream_check(k->stream, &d) != OK || d != c->device) return fail_with(COMM_DEVICE_ERROR, "the stream or its device is not valid");
	if (k->type == NO_TYPE || k->op == NO_OP || k->peer < 0 || k->peer >= c->size) return fail_with(COMM_BAD_ARGUMENT, "a bad type, operator or rank");
	const size_t share = k->count * element_size(k->type);
	const bool reads = k->kind != RECEIVE && (k->kind != BROADCAST || c->rank == k->peer);
	const bool writes = k->kind != SEND && (k->kind != REDUCE || c->rank == k->peer);
	if ((reads && !memory_is(d, k->src, share * (k->kind == REDUCE_SCATTER ? c->size : 1), DEVICE_MEMORY | SYMMETRIC)) ||
		(writes && !memory_is(d, k->dst, share * (k->kind == ALL_GATHER ? c->size : 1), DEVICE_MEMORY | SYMMETRIC)))
		return fail_with(COMM_BAD_ARGUMENT, "a buffer is not device memory of that size");
	return COMM_OK;
}

comm_result comm_enqueue(request k) {
	begin_call(k.comm);
	const comm_result r = end_call(k.comm, check_request(&k));
	if (r != COMM_OK) return r;
	comm_group_start();
	batch *b = group.batch;
	const int count = b ? b->count : 0;
	if (b && (b->comm != k.comm || b->requests[0].stream != k.stream)) misuse("the double takes one communicator and one stream in a group");
	b = group.batch = realloc(b, sizeof *b + (count + 1) * sizeof k);
	b->comm = k.comm, b->requests[count] = k, b->count = count + 1;
	return comm_group_end();
}

comm_result comm_finalize(comm *c) {
	begin_call(c);
	return end_call(c, ready(c) ?: c->blocking ? COMM_OK : defer_call(c, 2));
}

// An abort may come while another thread is stuck in a call.
comm_result comm_destroy(comm *c, bool abort) {
	if (!abort && (c->polls || !c->joined)) return fail_with(COMM_BAD_ARGUMENT, "the call before this one is still in progress");
	if (atomic_exchange(&c->freed, true)) misuse("a communicator was destroyed twice");
	if (c->job && c->job != &job) misuse("a communicator was ended by another thread than has its job, which NCCL before 2.19 does not stop");
	collect_job(c);
	if (abort && settings.clique_abort)
		for (c->control->aborting++; c->control->aborting < c->size;) usleep(1000);
	c->aborted = abort;
	if (c->deferred) {
		// The library's thread may be past its last look at the abort, and launch all the same.
		usleep(20000);
		queue(c->deferred), connecting--;
	}
	comm_ring(c);
	while (c->running) usleep(200);
	c->control->ranks[c->rank].gone = true;
	comm_ring(c);
	munmap(c->control, CONTROL_SIZE);
	if (!abort) device_synchronize(settings.exclusive_free); // as it frees its buffers
	count_object(c->device, -1);
	return COMM_OK;
}
