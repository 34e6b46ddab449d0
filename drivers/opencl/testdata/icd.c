// A test double of a runtime behind the ICD loader, which can only be asked about its one device.
// Define NAME and TYPE, and perhaps VERSION, or STATUS for what listing the devices returns.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <string.h>

#ifndef VERSION
#define VERSION "OpenCL 1.2 "
#endif
#ifndef STATUS
#define STATUS CL_SUCCESS
#endif

static cl_icd_dispatch calls;
static struct { cl_icd_dispatch *calls; } platform = {&calls}, device = {&calls};

static cl_int answer(const void *value, size_t size, size_t room, void *out, size_t *needed) {
	if (out && room < size) return CL_INVALID_VALUE;
	if (out) memcpy(out, value, size);
	if (needed) *needed = size;
	return CL_SUCCESS;
}
#define TEXT(s) return answer(s, sizeof s, room, out, needed)
#define VALUE(T, ...) return answer((T[]){__VA_ARGS__}, sizeof((T[]){__VA_ARGS__}), room, out, needed)

static cl_int platform_info(cl_platform_id p, cl_platform_info what, size_t room, void *out, size_t *needed) {
	switch (what) {
	case CL_PLATFORM_EXTENSIONS: TEXT("cl_khr_icd");
	case CL_PLATFORM_VERSION: TEXT(VERSION);
	default: TEXT(NAME);
	}
}

static cl_int device_ids(cl_platform_id p, cl_device_type type, cl_uint room, cl_device_id *out, cl_uint *count) {
	if (STATUS != CL_SUCCESS) return STATUS;
	if (!(type & TYPE)) return CL_DEVICE_NOT_FOUND;
	if (out) *out = (cl_device_id)&device;
	if (count) *count = 1;
	return CL_SUCCESS;
}

static cl_int device_info(cl_device_id d, cl_device_info what, size_t room, void *out, size_t *needed) {
	switch (what) {
	case CL_DEVICE_NAME: TEXT(NAME);
	case CL_DEVICE_VERSION: TEXT(VERSION);
	case CL_DRIVER_VERSION: TEXT("1.0");
	case CL_DEVICE_PROFILE: TEXT("FULL_PROFILE");
	case CL_DEVICE_EXTENSIONS: TEXT("cl_khr_pci_bus_info");
	case CL_DEVICE_PCI_BUS_INFO_KHR: VALUE(cl_device_pci_bus_info_khr, {.pci_domain = 1, .pci_bus = TYPE, .pci_device = 0x1a, .pci_function = 3});
	case CL_DEVICE_TYPE: VALUE(cl_device_type, TYPE);
	case CL_DEVICE_AVAILABLE: case CL_DEVICE_ENDIAN_LITTLE: case CL_DEVICE_COMPILER_AVAILABLE: VALUE(cl_bool, CL_TRUE);
	case CL_DEVICE_HOST_UNIFIED_MEMORY: VALUE(cl_bool, CL_FALSE);
	case CL_DEVICE_SINGLE_FP_CONFIG: VALUE(cl_device_fp_config, CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN);
	case CL_DEVICE_GLOBAL_MEM_SIZE: case CL_DEVICE_MAX_MEM_ALLOC_SIZE: VALUE(cl_ulong, 1 << 30);
	case CL_DEVICE_LOCAL_MEM_SIZE: VALUE(cl_ulong, 32 << 10);
	case CL_DEVICE_MEM_BASE_ADDR_ALIGN: VALUE(cl_uint, 1024);
	case CL_DEVICE_MAX_WORK_GROUP_SIZE: VALUE(size_t, 256);
	case CL_DEVICE_MAX_WORK_ITEM_SIZES: VALUE(size_t, 256, 256, 64);
	default: return CL_INVALID_VALUE;
	}
}

static cl_int platform_ids(cl_uint room, cl_platform_id *out, cl_uint *count) {
	calls.clGetPlatformInfo = platform_info, calls.clGetDeviceIDs = device_ids, calls.clGetDeviceInfo = device_info;
	if (out) *out = (cl_platform_id)&platform;
	if (count) *count = 1;
	return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
	if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0) return platform_ids;
	return strcmp(name, "clGetPlatformInfo") == 0 ? platform_info : NULL;
}
