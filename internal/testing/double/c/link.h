// Communicators between processes, for the faces of the collective libraries.
#include "core.h"

typedef enum { LINK_OK, LINK_PENDING, LINK_BAD_ARGUMENT, LINK_BAD_USAGE, LINK_PEER_GONE, LINK_DEVICE_ERROR, LINK_SYSTEM, LINK_RESULTS } link_result;

typedef enum { I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64, NO_TYPE } element;
typedef enum { SUM, PROD, MAX, MIN, AVG, NO_OP } operator;
typedef enum { BROADCAST, REDUCE, ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, SEND, RECEIVE } call_kind;

typedef struct comm comm;

// One call of a collective library. Count is of one rank's share, and peer is the root.
typedef struct {
	call_kind kind;
	const void *src;
	void *dst;
	size_t count;
	element type;
	operator op;
	int peer;
	comm *comm;
	stream *stream;
} call;

enum { MAX_RANKS = 16, HEAP_SIZE = 1 << 30 };

// Why the last call failed.
extern const char *_Atomic link_complaint;

link_result link_new_id(void *id, size_t size);
// A communicator that does not block leaves its calls unfinished, until link_state has been asked twice.
link_result link_join(comm **c, const void *id, size_t id_size, int rank, int size, bool blocking);
link_result link_state(comm *c);
link_result link_count(comm *c, int *count);
bool link_busy(comm *c);
link_result link_call(call request);
link_result link_group_start(void);
link_result link_group_end(void);
link_result link_finalize(comm *c);
link_result link_leave(comm *c, bool abort);

// For symmetric memory.
char *link_heap(comm *c, int rank);
void link_barrier(comm *c);
// Waits for a change that link_ring announces, or for a short while. Bell is what link_bell gave before the last look.
unsigned link_bell(comm *c);
void link_sleep(comm *c, unsigned bell);
void link_ring(comm *c);

// reduce.c
int element_size(element type);
// Combines the ranks' inputs, which lie end to end.
void reduce(void *dst, const void *inputs, int ranks, size_t count, element type, operator op);
