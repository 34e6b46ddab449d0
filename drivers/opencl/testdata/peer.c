// Peer does the benchmarks' work with OpenCL's C API and nothing between, on the first device.
//
//   peer SOURCE
//
// It reads lines of "WORK COUNT", does that work so many times, and prints the nanoseconds that it took.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// As in bench_test.go.
enum { elements = 1 << 24, bytes = 4 * elements, group = 256, sum_groups = 1024, cached = 1 << 18, side = 512, tile = 16 };

static cl_int status;
#define CHECK(call) \
	do { \
		const cl_int got = (call); \
		if (got != CL_SUCCESS) exit((fprintf(stderr, "peer: %s: status %d\n", #call, got), 1)); \
	} while (0)
#define ARG(kernel, index, value) CHECK(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static cl_command_queue queue;
static cl_kernel empty, saxpy, sum, matmul;
static cl_mem x, y, z;
static void *host;

static void run(cl_kernel kernel, size_t width, size_t height, size_t group_width, size_t group_height) {
	const size_t global[] = {width, height}, local[] = {group_width, group_height};
	CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, local, 0, NULL, NULL));
}

static void launch(void) { const int n = elements; ARG(empty, 0, x); ARG(empty, 1, n); run(empty, 1, 1, 1, 1); }
static void launch_and_sync(void) { launch(); CHECK(clFinish(queue)); }
static void from_host(void) { CHECK(clEnqueueWriteBuffer(queue, z, CL_FALSE, 0, bytes, host, 0, NULL, NULL)); }
static void to_host(void) { CHECK(clEnqueueReadBuffer(queue, z, CL_FALSE, 0, bytes, host, 0, NULL, NULL)); }

static void saxpy_of(int n) {
	const float a = 2;
	ARG(saxpy, 0, a); ARG(saxpy, 1, x); ARG(saxpy, 2, y); ARG(saxpy, 3, n);
	run(saxpy, n, 1, group, 1);
}
static void saxpy_large(void) { saxpy_of(elements); }
static void saxpy_cached(void) { saxpy_of(cached); }

static void sum_of(int n) {
	ARG(sum, 0, z); ARG(sum, 1, x); ARG(sum, 2, n);
	run(sum, sum_groups * group, 1, group, 1);
}
static void sum_large(void) { sum_of(elements); }
static void sum_cached(void) { sum_of(cached); }

static void product(void) {
	const int n = side;
	ARG(matmul, 0, z); ARG(matmul, 1, x); ARG(matmul, 2, x); ARG(matmul, 3, n); ARG(matmul, 4, n); ARG(matmul, 5, n);
	run(matmul, side, side, tile, tile);
}

static const struct { const char *name; void (*once)(void); } works[] = {
	{"launch-and-sync", launch_and_sync}, {"queued-launch", launch}, {"from-host", from_host}, {"to-host", to_host},
	{"saxpy", saxpy_large}, {"saxpy-in-cache", saxpy_cached}, {"sum", sum_large}, {"sum-in-cache", sum_cached}, {"product", product},
};

static long long now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

static cl_kernel find(cl_program program, const char *name) {
	const cl_kernel kernel = clCreateKernel(program, name, &status);
	CHECK(status);
	return kernel;
}

static cl_mem ones(cl_context context) {
	const float one = 1;
	const cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, &status);
	CHECK(status);
	CHECK(clEnqueueFillBuffer(queue, buffer, &one, sizeof one, 0, bytes, 0, NULL, NULL));
	return buffer;
}

int main(int argc, const char **argv) {
	if (argc != 2) return fputs("usage: peer SOURCE\n", stderr), 2;
	cl_platform_id platform;
	cl_device_id device;
	CHECK(clGetPlatformIDs(1, &platform, NULL));
	CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
	const cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
	CHECK(status);
	queue = clCreateCommandQueue(context, device, 0, &status);
	CHECK(status);
	const cl_program program = clCreateProgramWithSource(context, 1, &argv[1], NULL, &status);
	CHECK(status);
	CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
	empty = find(program, "Empty"), saxpy = find(program, "Saxpy"), sum = find(program, "Sum"), matmul = find(program, "MatMul");
	x = ones(context), y = ones(context), z = ones(context);
	if (!(host = aligned_alloc(4096, bytes))) return fputs("peer: out of memory\n", stderr), 1;
	memset(host, 1, bytes);
	CHECK(clFinish(queue));

	char name[32];
	for (long count; scanf("%31s %ld", name, &count) == 2; fflush(stdout)) {
		size_t w = 0;
		while (strcmp(works[w].name, name) != 0)
			if (++w == sizeof works / sizeof *works) return fprintf(stderr, "peer: there is no work %s\n", name), 2;
		const long long start = now();
		for (long i = 0; i < count; i++) works[w].once();
		CHECK(clFinish(queue));
		printf("%lld\n", now() - start);
	}
}
