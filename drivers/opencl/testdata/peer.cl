// The example kernels as a programmer would write them in OpenCL C: with no
// checks, 32-bit indexes, and whatever the compiler likes to fuse.

__kernel void Empty(__global float *unused, int n) {}

__kernel void Saxpy(float a, __global const float *x, __global float *y, int n) {
	const int i = get_global_id(0);
	if (i < n) y[i] += a * x[i];
}

// For groups of 256.
__kernel void Sum(__global float *partial, __global const float *x, int n) {
	__local float sums[256];
	const int me = get_local_id(0);
	float sum = 0;
	for (int i = get_global_id(0); i < n; i += get_global_size(0)) sum += x[i];
	sums[me] = sum;
	barrier(CLK_LOCAL_MEM_FENCE);
	for (int step = 128; step > 0; step /= 2) {
		if (me < step) sums[me] += sums[me + step];
		barrier(CLK_LOCAL_MEM_FENCE);
	}
	if (me == 0) partial[get_group_id(0)] = sums[0];
}

#define TILE 16

__kernel void MatMul(__global float *c, __global const float *a, __global const float *b, int m, int n, int k) {
	__local float aTile[TILE * TILE], bTile[TILE * TILE];
	const int x = get_local_id(0), y = get_local_id(1), col = get_global_id(0), row = get_global_id(1);
	float sum = 0;
	for (int base = 0; base < k; base += TILE) {
		aTile[y * TILE + x] = row < m && base + x < k ? a[row * k + base + x] : 0;
		bTile[y * TILE + x] = base + y < k && col < n ? b[(base + y) * n + col] : 0;
		barrier(CLK_LOCAL_MEM_FENCE);
		for (int i = 0; i < TILE; i++) sum += aTile[y * TILE + i] * bTile[i * TILE + x];
		barrier(CLK_LOCAL_MEM_FENCE);
	}
	if (row < m && col < n) c[row * n + col] = sum;
}
