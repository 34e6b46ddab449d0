// A layer over the ICD loader, in which a real runtime's device calls itself a modest GPU:
// one with memory of its own, and no float64, 64-bit atomics, subnormals or exact division.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <string.h>

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void *out, size_t *needed) {
	__typeof__(clGetDeviceInfo) *real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
	const cl_int status = real(device, what, room, out, needed);
	if (status != CL_SUCCESS || !out) return status;
	switch (what) {
	case CL_DEVICE_TYPE: *(cl_device_type *)out = CL_DEVICE_TYPE_GPU; break;
	case CL_DEVICE_HOST_UNIFIED_MEMORY: *(cl_bool *)out = CL_FALSE; break;
	case CL_DEVICE_SINGLE_FP_CONFIG: *(cl_device_fp_config *)out = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN; break;
	case CL_DEVICE_GLOBAL_MEM_SIZE: *(cl_ulong *)out = 1 << 30; break;
	case CL_DEVICE_MAX_MEM_ALLOC_SIZE: *(cl_ulong *)out = 1 << 28; break;
	case CL_DEVICE_EXTENSIONS: memset(out, 0, room); break;
	}
	return status;
}
