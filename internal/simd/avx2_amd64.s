//go:build !purego

#include "textflag.h"

#define MULTIPLY(a, low, high) \
	VBROADCASTSD a, Y10       \
	VFMADD231PD  Y8, Y10, low \
	VFMADD231PD  Y9, Y10, high

#define ADD_ROW(low, high) \
	VADDPD  (AX), low, low     \
	VADDPD  32(AX), high, high \
	VMOVUPD low, (AX)          \
	VMOVUPD high, 32(AX)       \
	ADDQ    R8, AX

#define CLEAR(low, high) \
	VXORPD low, low, low \
	VXORPD high, high, high

// func addTilesAVX2(c []float64, cStride int, a []float64, aStride int, b []float64, bStride, depth, tiles int)
TEXT ·addTilesAVX2(SB), NOSPLIT, $0-112
	MOVQ c_base+0(FP), DI
	MOVQ cStride+24(FP), R8
	MOVQ aStride+56(FP), R9
	MOVQ b_base+64(FP), SI
	MOVQ bStride+88(FP), R10
	MOVQ tiles+104(FP), R12
	SHLQ $3, R8
	SHLQ $3, R9
	LEAQ (R9)(R9*2), R11

tile:
	CLEAR(Y0, Y1)
	CLEAR(Y2, Y3)
	CLEAR(Y4, Y5)
	CLEAR(Y6, Y7)
	MOVQ a_base+32(FP), AX
	MOVQ SI, BX
	MOVQ depth+96(FP), CX

term:
	VMOVUPD (BX), Y8
	VMOVUPD 32(BX), Y9
	MULTIPLY((AX), Y0, Y1)
	MULTIPLY((AX)(R9*1), Y2, Y3)
	MULTIPLY((AX)(R9*2), Y4, Y5)
	MULTIPLY((AX)(R11*1), Y6, Y7)
	ADDQ    $8, AX
	ADDQ    $64, BX
	DECQ    CX
	JNZ     term

	MOVQ DI, AX
	ADD_ROW(Y0, Y1)
	ADD_ROW(Y2, Y3)
	ADD_ROW(Y4, Y5)
	ADD_ROW(Y6, Y7)
	ADDQ $64, DI
	LEAQ (SI)(R10*8), SI
	DECQ R12
	JNZ  tile
	VZEROUPPER
	RET

// func maximumAVX2(x []float64) float64
TEXT ·maximumAVX2(SB), NOSPLIT, $0-32
	MOVQ    x_base+0(FP), AX
	MOVQ    x_len+8(FP), CX
	VMOVUPD (AX), Y0
	VMOVUPD Y0, Y1

tile:
	VMAXPD (AX), Y0, Y0
	VMAXPD 32(AX), Y1, Y1
	ADDQ   $64, AX
	SUBQ   $8, CX
	JG     tile

	VMAXPD       Y1, Y0, Y0
	VEXTRACTF128 $1, Y0, X1
	VMAXPD       X1, X0, X0
	VUNPCKHPD    X0, X0, X1
	VMAXSD       X1, X0, X0
	VZEROUPPER
	MOVSD        X0, ret+24(FP)
	RET

// REDUCE splits x − shift into n·ln 2 + r, and sets live where it is not negligible.
#define REDUCE(x, r, n, live, series) \
	VMOVUPD      x, r                  \
	VSUBPD       Y15, r, r             \
	VCMPPD       $0x1e, (BX), r, live  \
	VMAXPD       (BX), r, r            \
	VMOVUPD      64(BX), n             \
	VFMADD231PD  32(BX), r, n          \
	VSUBPD       64(BX), n, series     \
	VFNMADD231PD 96(BX), series, r     \
	VFNMADD231PD 128(BX), series, r    \
	VMOVUPD      160(BX), series

#define TERM(offset) \
	VMOVUPD     offset(BX), Y12 \
	VFMADD213PD Y12, Y0, Y3     \
	VFMADD213PD Y12, Y4, Y7

// STORE multiplies by 2ⁿ, by adding n to the exponent's bits.
#define STORE(x, n, live, series, sum) \
	VPSLLQ  $52, n, n            \
	VPADDQ  n, series, series    \
	VANDPD  live, series, series \
	VMOVUPD series, x            \
	VADDPD  series, sum, sum

// func exponentialsAVX2(x []float64, shift float64) float64
TEXT ·exponentialsAVX2(SB), NOSPLIT, $0-40
	MOVQ         x_base+0(FP), AX
	MOVQ         x_len+8(FP), CX
	VBROADCASTSD shift+24(FP), Y15
	LEAQ         ·expConstants(SB), BX
	CLEAR(Y13, Y14)

tile:
	REDUCE((AX), Y0, Y1, Y2, Y3)
	REDUCE(32(AX), Y4, Y5, Y6, Y7)
	TERM(192)
	TERM(224)
	TERM(256)
	TERM(288)
	TERM(320)
	TERM(352)
	TERM(384)
	TERM(416)
	TERM(448)
	TERM(480)
	TERM(512)
	TERM(544)
	TERM(576)
	STORE((AX), Y1, Y2, Y3, Y13)
	STORE(32(AX), Y5, Y6, Y7, Y14)
	ADDQ $64, AX
	SUBQ $8, CX
	JG   tile

	VADDPD       Y14, Y13, Y0
	VEXTRACTF128 $1, Y0, X1
	VADDPD       X1, X0, X0
	VHADDPD      X0, X0, X0
	VZEROUPPER
	MOVSD        X0, ret+32(FP)
	RET
