// PoCL 7.1, in a work-group of one, runs a branch twice if the other has a loop. It leaves 200.
// Go kernels avoid it by seeming to depend on their work-item.
__kernel void K(__global int *x) {
	const int never = x[1], n = x[2];
	if (never) {
		for (int i = 0; i < n; i++) x[3 + i] *= 10;
	} else {
		x[0] += 100;
	}
}
