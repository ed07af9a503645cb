#include "textflag.h"

// Each block is prefetched this many hashes before it is tested.
#define AHEAD 32

// BLOCK leaves in DX the offset of the block of the hash at index i.
#define BLOCK(i) MOVQ (SI)(i*8), AX; MULQ R9; SHLQ $6, DX

// CLEAR sets a bit of k for each of eight probes whose bit in the block Z3 is clear.
// A product's top three bits choose the word, and the next six the bit.
#define CLEAR(powers, k) \
	VPMULLQ   powers, Z2, Z4; \
	VPSRLQ    $61, Z4, Z5;    \
	VPSRLQ    $55, Z4, Z4;    \
	VPERMQ    Z3, Z5, Z5;     \
	VPRORVQ   Z4, Z5, Z5;     \
	VPTESTNMQ Z6, Z5, k

// func testBlocks(blocks []block, hashes []Hash, maybe *bool, powers *[16]uint64, probes uint16)
TEXT ·testBlocks(SB), NOSPLIT, $0-66
	MOVQ         blocks_base+0(FP), R8
	MOVQ         blocks_len+8(FP), R9
	MOVQ         hashes_base+24(FP), SI
	MOVQ         hashes_len+32(FP), R10
	MOVQ         maybe+48(FP), DI
	MOVQ         powers+56(FP), AX
	VMOVDQU64    (AX), Z0
	VMOVDQU64    64(AX), Z1
	KMOVW        probes+64(FP), K3
	MOVQ         $1, AX
	VPBROADCASTQ AX, Z6
	XORQ         BX, BX       // the hash to prefetch
	MOVQ         $-AHEAD, CX  // the hash to test

next:
	CMPQ       BX, R10
	JGE        test
	BLOCK(BX)
	PREFETCHT0 (R8)(DX*1)

test:
	TESTQ        CX, CX
	JL           step
	BLOCK(CX)
	VPBROADCASTQ (SI)(CX*8), Z2
	VMOVDQU64    (R8)(DX*1), Z3
	CLEAR(Z0, K1)
	CLEAR(Z1, K2)
	KUNPCKBW     K1, K2, K1
	KTESTW       K3, K1
	SETEQ        (DI)(CX*1)

step:
	INCQ BX
	INCQ CX
	CMPQ CX, R10
	JL   next
	VZEROUPPER
	RET
