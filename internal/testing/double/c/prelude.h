// Goes between shim.h and a module's source: what native kernels expect besides,
// and the table by which module.c finds the kernels.
#include <unistd.h>

#define __host__
#define __launch_bounds__(...)
static inline void __nanosleep(unsigned nanoseconds) { usleep(nanoseconds / 1000); }
static inline void __threadfence() { __threadfence_system(); }

// In BANG C each task is one of the shim's groups.
#define taskIdX (blockIdx.x)
#define taskIdY (blockIdx.y)
#define taskIdZ (blockIdx.z)
#define taskDimX (gridDim.x)
#define taskDimY (gridDim.y)
#define taskDimZ (gridDim.z)

struct double_kernel {
	const char *name;
	void (*thread)(void *);
	int params;
	const unsigned *sizes;
};

template <class Kernel> struct double_params;
template <class... Params> struct double_params<void(Params...)> {
	static constexpr int count = sizeof...(Params);
	static constexpr unsigned sizes[] = {sizeof(Params)..., 0};
};

#define DOUBLE_KERNEL(name) {#name, name##_thread, double_params<decltype(name)>::count, double_params<decltype(name)>::sizes},

// An array that is sized at launch.
#define DOUBLE_DYNAMIC(name) \
	asm(".ifndef " #name "\n.pushsection .tbss,\"awT\",%nobits\n.balign 16\n.globl " #name "\n" #name ": .zero 262144\n.popsection\n.endif");
