//go:build !accel_portable

#include "textflag.h"

// An operator is a macro OP(b, a, d) that sets the register d, which is neither
// a nor b, to a combined with b. It may spoil Y8 to Y10.

#define ONES(r) VPCMPEQB r, r, r

// There is no product of bytes: multiply the even and the odd ones as words.
// Y15 has 0x00ff in each word.
#define MUL8(b, a, d) \
	VPMULLW b, a, d; \
	VPAND   Y15, d, d; \
	VPSRLW  $8, a, Y8; \
	VPANDN  b, Y15, Y9; \
	VPMULLW Y9, Y8, Y8; \
	VPOR    Y8, d, d

// lo(a)*lo(b) + (hi(a)*lo(b) + lo(a)*hi(b))<<32
#define MUL64(b, a, d) \
	VPSRLQ   $32, a, Y8; \
	VPSRLQ   $32, b, Y9; \
	VPMULUDQ b, Y8, Y8; \
	VPMULUDQ a, Y9, Y9; \
	VPADDQ   Y9, Y8, Y8; \
	VPSLLQ   $32, Y8, Y8; \
	VPMULUDQ b, a, d; \
	VPADDQ   Y8, d, d

// Y8 = a > b, unsigned. Y15 has the sign bits.
#define ABOVE64(b, a) \
	VPXOR    Y15, a, Y8; \
	VPXOR    Y15, b, Y9; \
	VPCMPGTQ Y9, Y8, Y8

#define MINS64(b, a, d) VPCMPGTQ b, a, Y8; VPBLENDVB Y8, b, a, d
#define MAXS64(b, a, d) VPCMPGTQ b, a, Y8; VPBLENDVB Y8, a, b, d
#define MINU64(b, a, d) ABOVE64(b, a); VPBLENDVB Y8, b, a, d
#define MAXU64(b, a, d) ABOVE64(b, a); VPBLENDVB Y8, a, b, d

// The float operators leave Y10 all ones where the result is NaN, and d likewise.
#define ARITHMETIC(OP, CMP, b, a, d) \
	OP    b, a, d; \
	CMP   $3, d, d, Y10; \
	VORPS Y10, d, d

// The instructions return their second operand for two zeros, so both orders are merged.
#define EXTREME(OP, MERGE, CMP, b, a, d) \
	OP    b, a, d; \
	OP    a, b, Y8; \
	MERGE Y8, d, d; \
	CMP   $3, b, a, Y10; \
	VORPS Y10, d, d

#define SUMPS(b, a, d)  ARITHMETIC(VADDPS, VCMPPS, b, a, d)
#define PRODPS(b, a, d) ARITHMETIC(VMULPS, VCMPPS, b, a, d)
#define MINPS(b, a, d)  EXTREME(VMINPS, VORPS, VCMPPS, b, a, d)
#define MAXPS(b, a, d)  EXTREME(VMAXPS, VANDPS, VCMPPS, b, a, d)
#define SUMPD(b, a, d)  ARITHMETIC(VADDPD, VCMPPD, b, a, d)
#define PRODPD(b, a, d) ARITHMETIC(VMULPD, VCMPPD, b, a, d)
#define MINPD(b, a, d)  EXTREME(VMINPD, VORPS, VCMPPD, b, a, d)
#define MAXPD(b, a, d)  EXTREME(VMAXPD, VANDPS, VCMPPD, b, a, d)

#define BEGIN \
	MOVQ dst+0(FP), DI; \
	MOVQ a+8(FP), SI; \
	MOVQ b+16(FP), DX; \
	MOVQ n+24(FP), CX; \
	XORQ AX, AX

#define REPEAT(bytes) \
	ADDQ $bytes, AX; \
	CMPQ AX, CX; \
	JB   loop; \
	VZEROUPPER; \
	RET

#define LOOP(OP) \
	BEGIN; \
loop: \
	VMOVDQU (SI)(AX*1), Y0; \
	VMOVDQU (DX)(AX*1), Y1; \
	VMOVDQU 32(SI)(AX*1), Y3; \
	VMOVDQU 32(DX)(AX*1), Y4; \
	OP(Y1, Y0, Y2); \
	OP(Y4, Y3, Y5); \
	VMOVDQU Y2, (DI)(AX*1); \
	VMOVDQU Y5, 32(DI)(AX*1); \
	REPEAT(64)

// LOOP for an operator that is one instruction.
#define SIMPLE_LOOP(INSTRUCTION) \
	BEGIN; \
loop: \
	VMOVDQU     (SI)(AX*1), Y0; \
	VMOVDQU     32(SI)(AX*1), Y1; \
	INSTRUCTION (DX)(AX*1), Y0, Y0; \
	INSTRUCTION 32(DX)(AX*1), Y1, Y1; \
	VMOVDQU     Y0, (DI)(AX*1); \
	VMOVDQU     Y1, 32(DI)(AX*1); \
	REPEAT(64)

#define HALF_LOOP(OP) \
	BEGIN; \
loop: \
	VCVTPH2PS (SI)(AX*1), Y0; \
	VCVTPH2PS (DX)(AX*1), Y1; \
	OP(Y1, Y0, Y2); \
	VCVTPS2PH $0, Y2, (DI)(AX*1); \
	REPEAT(16)

// Rounds the top half of each float32 in d to nearest even. Y13 is 1 and Y14 0x7fff.
#define ROUND_BRAIN(d) \
	VPSRLD $16, d, Y8; \
	VPAND  Y13, Y8, Y8; \
	VPADDD Y14, Y8, Y8; \
	VPADDD Y8, d, d; \
	VPOR   Y10, d, d

// A bfloat16 is the top of a float32: the even elements are shifted there, and the odd ones masked.
#define BRAIN_LOOP(OP) \
	BEGIN; \
	ONES(Y15); \
	VPSRLD $31, Y15, Y13; \
	VPSRLD $17, Y15, Y14; \
	VPSLLD $16, Y15, Y15; \
loop: \
	VMOVDQU (SI)(AX*1), Y3; \
	VMOVDQU (DX)(AX*1), Y4; \
	VPSLLD $16, Y3, Y0; \
	VPSLLD $16, Y4, Y1; \
	OP(Y1, Y0, Y2); \
	ROUND_BRAIN(Y2); \
	VPAND Y15, Y3, Y0; \
	VPAND Y15, Y4, Y1; \
	OP(Y1, Y0, Y5); \
	ROUND_BRAIN(Y5); \
	VPSRLD $16, Y2, Y2; \
	VPBLENDW $0xaa, Y5, Y2, Y2; \
	VMOVDQU Y2, (DI)(AX*1); \
	REPEAT(32)

TEXT ·hasF16C(SB), NOSPLIT, $0-1
	MOVL  $1, AX
	XORL  CX, CX
	CPUID
	BTL   $29, CX
	SETCS ret+0(FP)
	RET

TEXT ·sum8(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPADDB)

TEXT ·prod8(SB), NOSPLIT, $0-32
	ONES(Y15)
	VPSRLW $8, Y15, Y15
	LOOP(MUL8)

TEXT ·minInt8(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMINSB)

TEXT ·maxInt8(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMAXSB)

TEXT ·sum16(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPADDW)

TEXT ·prod16(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMULLW)

TEXT ·minInt16(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMINSW)

TEXT ·maxInt16(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMAXSW)

TEXT ·sum32(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPADDD)

TEXT ·prod32(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMULLD)

TEXT ·minInt32(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMINSD)

TEXT ·maxInt32(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMAXSD)

TEXT ·sum64(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPADDQ)

TEXT ·prod64(SB), NOSPLIT, $0-32
	LOOP(MUL64)

TEXT ·minInt64(SB), NOSPLIT, $0-32
	LOOP(MINS64)

TEXT ·maxInt64(SB), NOSPLIT, $0-32
	LOOP(MAXS64)

TEXT ·minUint8(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMINUB)

TEXT ·maxUint8(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMAXUB)

TEXT ·minUint16(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMINUW)

TEXT ·maxUint16(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMAXUW)

TEXT ·minUint32(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMINUD)

TEXT ·maxUint32(SB), NOSPLIT, $0-32
	SIMPLE_LOOP(VPMAXUD)

TEXT ·minUint64(SB), NOSPLIT, $0-32
	ONES(Y15)
	VPSLLQ $63, Y15, Y15
	LOOP(MINU64)

TEXT ·maxUint64(SB), NOSPLIT, $0-32
	ONES(Y15)
	VPSLLQ $63, Y15, Y15
	LOOP(MAXU64)

TEXT ·sumFloat16(SB), NOSPLIT, $0-32
	HALF_LOOP(SUMPS)

TEXT ·prodFloat16(SB), NOSPLIT, $0-32
	HALF_LOOP(PRODPS)

TEXT ·minFloat16(SB), NOSPLIT, $0-32
	HALF_LOOP(MINPS)

TEXT ·maxFloat16(SB), NOSPLIT, $0-32
	HALF_LOOP(MAXPS)

TEXT ·sumBFloat16(SB), NOSPLIT, $0-32
	BRAIN_LOOP(SUMPS)

TEXT ·prodBFloat16(SB), NOSPLIT, $0-32
	BRAIN_LOOP(PRODPS)

TEXT ·minBFloat16(SB), NOSPLIT, $0-32
	BRAIN_LOOP(MINPS)

TEXT ·maxBFloat16(SB), NOSPLIT, $0-32
	BRAIN_LOOP(MAXPS)

TEXT ·sumFloat32(SB), NOSPLIT, $0-32
	LOOP(SUMPS)

TEXT ·prodFloat32(SB), NOSPLIT, $0-32
	LOOP(PRODPS)

TEXT ·minFloat32(SB), NOSPLIT, $0-32
	LOOP(MINPS)

TEXT ·maxFloat32(SB), NOSPLIT, $0-32
	LOOP(MAXPS)

TEXT ·sumFloat64(SB), NOSPLIT, $0-32
	LOOP(SUMPD)

TEXT ·prodFloat64(SB), NOSPLIT, $0-32
	LOOP(PRODPD)

TEXT ·minFloat64(SB), NOSPLIT, $0-32
	LOOP(MINPD)

TEXT ·maxFloat64(SB), NOSPLIT, $0-32
	LOOP(MAXPD)
