#include "textflag.h"

// As on amd64, with R29 for BP.
TEXT ·returnAddresses(SB), NOSPLIT|NOFRAME, $0-16
	MOVD 8(R29), R0
	MOVD R0, inner+0(FP)
	MOVD 0(R29), R0
	MOVD 8(R0), R0
	MOVD R0, outer+8(FP)
	RET
