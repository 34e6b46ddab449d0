// Rusticl 22.3 lets a function change its caller's struct. It leaves 99.
// Go kernels avoid it by copying such parameters.
typedef struct { int e[2]; } pair;

void spoil(pair p) { p.e[0] = 99; }

__kernel void K(__global int *x) {
	pair p = {{x[1] + 100, x[2]}};
	spoil(p);
	x[0] = p.e[0];
}
