#include "textflag.h"

// With no frame of its own, BP is still the caller's. It points at the next
// frame's BP, and the return address lies above that.
TEXT ·returnAddresses(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ 8(BP), AX
	MOVQ AX, inner+0(FP)
	MOVQ 0(BP), AX
	MOVQ 8(AX), AX
	MOVQ AX, outer+8(FP)
	RET
