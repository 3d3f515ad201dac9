# Products that a warp of an NVIDIA GPU issues together. `fragments` says which lane holds each element of an
# operand, and in which register; the LLVM function is what one lane runs. Lane 4 g + t is thread t of group g.
# The tensor cores' layouts are those of the PTX manual's sections on matrix fragments.
intrinsics:
  # Lanes form 8 rows of 4, and each adds to 4 neighbouring columns. No lane needs another, so this is exact
  # arithmetic in the accumulator's own type.
  - arch: nvptx64
    variants:
      - {name: madd_f32_warp, T: f32, L: float, cycles: 32}
      - {name: madd_f64_warp, T: f64, L: double, cycles: 64}
    computes: &madd |
      kernel madd(a: $(T)[8, 4], b: $(T)[4, 16], inout c: $(T)[8, 16]) {
        for m in 0..8 { for n in 0..16 { for k in 0..4 { c[m, n] += a[m, k] * b[k, n]; } } }
      }
    fragments: &lanes_apart
      a: [[lane(8)], [reg(4)], [lane(4)]]
      b: [[reg(4)], [lane(4)@1, reg(4)], [lane(8)@4]]
      c: [[lane(8)], [lane(4), reg(4)]]
    llvm: |
      declare <4 x $(L)> @llvm.fma.v4$(T)(<4 x $(L)>, <4 x $(L)>, <4 x $(L)>)
      define <4 x $(L)> @madd(<4 x $(L)> %a, <16 x $(L)> %b, <4 x $(L)> %c0) {
        %a0 = shufflevector <4 x $(L)> %a, <4 x $(L)> poison, <4 x i32> <i32 0, i32 0, i32 0, i32 0>
        %a1 = shufflevector <4 x $(L)> %a, <4 x $(L)> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
        %a2 = shufflevector <4 x $(L)> %a, <4 x $(L)> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
        %a3 = shufflevector <4 x $(L)> %a, <4 x $(L)> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
        %b0 = shufflevector <16 x $(L)> %b, <16 x $(L)> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
        %b1 = shufflevector <16 x $(L)> %b, <16 x $(L)> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
        %b2 = shufflevector <16 x $(L)> %b, <16 x $(L)> poison, <4 x i32> <i32 8, i32 9, i32 10, i32 11>
        %b3 = shufflevector <16 x $(L)> %b, <16 x $(L)> poison, <4 x i32> <i32 12, i32 13, i32 14, i32 15>
        %c1 = call <4 x $(L)> @llvm.fma.v4$(T)(<4 x $(L)> %a0, <4 x $(L)> %b0, <4 x $(L)> %c0)
        %c2 = call <4 x $(L)> @llvm.fma.v4$(T)(<4 x $(L)> %a1, <4 x $(L)> %b1, <4 x $(L)> %c1)
        %c3 = call <4 x $(L)> @llvm.fma.v4$(T)(<4 x $(L)> %a2, <4 x $(L)> %b2, <4 x $(L)> %c2)
        %c4 = call <4 x $(L)> @llvm.fma.v4$(T)(<4 x $(L)> %a3, <4 x $(L)> %b3, <4 x $(L)> %c3)
        ret <4 x $(L)> %c4
      }

  - arch: nvptx64
    variants:
      - {name: madd_i32_warp, T: i32, L: i32, cycles: 32}
      - {name: madd_i64_warp, T: i64, L: i64, cycles: 128}
    computes: *madd
    fragments: *lanes_apart
    llvm: |
      define <4 x $(L)> @madd(<4 x $(L)> %a, <16 x $(L)> %b, <4 x $(L)> %c0) {
        %a0 = shufflevector <4 x $(L)> %a, <4 x $(L)> poison, <4 x i32> <i32 0, i32 0, i32 0, i32 0>
        %a1 = shufflevector <4 x $(L)> %a, <4 x $(L)> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
        %a2 = shufflevector <4 x $(L)> %a, <4 x $(L)> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
        %a3 = shufflevector <4 x $(L)> %a, <4 x $(L)> poison, <4 x i32> <i32 3, i32 3, i32 3, i32 3>
        %b0 = shufflevector <16 x $(L)> %b, <16 x $(L)> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
        %b1 = shufflevector <16 x $(L)> %b, <16 x $(L)> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
        %b2 = shufflevector <16 x $(L)> %b, <16 x $(L)> poison, <4 x i32> <i32 8, i32 9, i32 10, i32 11>
        %b3 = shufflevector <16 x $(L)> %b, <16 x $(L)> poison, <4 x i32> <i32 12, i32 13, i32 14, i32 15>
        %p0 = mul <4 x $(L)> %a0, %b0
        %c1 = add <4 x $(L)> %c0, %p0
        %p1 = mul <4 x $(L)> %a1, %b1
        %c2 = add <4 x $(L)> %c1, %p1
        %p2 = mul <4 x $(L)> %a2, %b2
        %c3 = add <4 x $(L)> %c2, %p2
        %p3 = mul <4 x $(L)> %a3, %b3
        %c4 = add <4 x $(L)> %c3, %p3
        ret <4 x $(L)> %c4
      }

  - arch: nvptx64
    cycles: 8
    variants:
      - {name: mma_f16, T: f16}
      - {name: mma_bf16, T: bf16}
    computes: |
      kernel mma(a: $(T)[16, 16], b: $(T)[16, 8], inout c: f32[16, 8]) {
        for m in 0..16 { for n in 0..8 { for k in 0..16 { c[m, n] += f32(a[m, k]) * f32(b[k, n]); } } }
      }
    fragments:
      a: &halves_of_a [[reg(2)@2, lane(8)], [reg(2)@4, lane(4), reg(2)]]
      b: [[reg(2), lane(4)@1, reg(2)], [lane(8)@4]]
      c: &sums [[reg(2), lane(8)], [lane(4), reg(2)]]
    llvm: |
      define <4 x float> @mma(<4 x i32> %a, <2 x i32> %b, <4 x float> %c) {
        %a0 = extractelement <4 x i32> %a, i32 0
        %a1 = extractelement <4 x i32> %a, i32 1
        %a2 = extractelement <4 x i32> %a, i32 2
        %a3 = extractelement <4 x i32> %a, i32 3
        %b0 = extractelement <2 x i32> %b, i32 0
        %b1 = extractelement <2 x i32> %b, i32 1
        %c0 = extractelement <4 x float> %c, i32 0
        %c1 = extractelement <4 x float> %c, i32 1
        %c2 = extractelement <4 x float> %c, i32 2
        %c3 = extractelement <4 x float> %c, i32 3
        %d = call {float, float, float, float} asm
          "mma.sync.aligned.m16n8k16.row.col.f32.$(T).$(T).f32 {$0,$1,$2,$3}, {$4,$5,$6,$7}, {$8,$9}, {$10,$11,$12,$13};",
          "=f,=f,=f,=f,r,r,r,r,r,r,f,f,f,f"(
          i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1,
          float %c0, float %c1, float %c2, float %c3) convergent nounwind memory(none)
        %d0 = extractvalue {float, float, float, float} %d, 0
        %d1 = extractvalue {float, float, float, float} %d, 1
        %d2 = extractvalue {float, float, float, float} %d, 2
        %d3 = extractvalue {float, float, float, float} %d, 3
        %r0 = insertelement <4 x float> poison, float %d0, i32 0
        %r1 = insertelement <4 x float> %r0, float %d1, i32 1
        %r2 = insertelement <4 x float> %r1, float %d2, i32 2
        %r3 = insertelement <4 x float> %r2, float %d3, i32 3
        ret <4 x float> %r3
      }

  - arch: nvptx64
    cycles: 8
    variants:
      - {name: mma_i8i8, A: i8, B: i8, TYPES: s8.s8}
      - {name: mma_i8u8, A: i8, B: u8, TYPES: s8.u8}
      - {name: mma_u8i8, A: u8, B: i8, TYPES: u8.s8}
      - {name: mma_u8u8, A: u8, B: u8, TYPES: u8.u8}
    computes: |
      kernel mma(a: $(A)[16, 32], b: $(B)[32, 8], inout c: i32[16, 8]) {
        for m in 0..16 { for n in 0..8 { for k in 0..32 { c[m, n] += i32(a[m, k]) * i32(b[k, n]); } } }
      }
    fragments:
      a: &bytes_of_a [[reg(2)@4, lane(8)], [reg(2)@8, lane(4), reg(4)]]
      b: [[reg(2), lane(4)@1, reg(4)], [lane(8)@4]]
      c: *sums
    llvm: |
      define <4 x i32> @mma(<4 x i32> %a, <2 x i32> %b, <4 x i32> %c) {
        %a0 = extractelement <4 x i32> %a, i32 0
        %a1 = extractelement <4 x i32> %a, i32 1
        %a2 = extractelement <4 x i32> %a, i32 2
        %a3 = extractelement <4 x i32> %a, i32 3
        %b0 = extractelement <2 x i32> %b, i32 0
        %b1 = extractelement <2 x i32> %b, i32 1
        %c0 = extractelement <4 x i32> %c, i32 0
        %c1 = extractelement <4 x i32> %c, i32 1
        %c2 = extractelement <4 x i32> %c, i32 2
        %c3 = extractelement <4 x i32> %c, i32 3
        %d = call {i32, i32, i32, i32} asm
          "mma.sync.aligned.m16n8k32.row.col.s32.$(TYPES).s32 {$0,$1,$2,$3}, {$4,$5,$6,$7}, {$8,$9}, {$10,$11,$12,$13};",
          "=r,=r,=r,=r,r,r,r,r,r,r,r,r,r,r"(
          i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1,
          i32 %c0, i32 %c1, i32 %c2, i32 %c3) convergent nounwind memory(none)
        %d0 = extractvalue {i32, i32, i32, i32} %d, 0
        %d1 = extractvalue {i32, i32, i32, i32} %d, 1
        %d2 = extractvalue {i32, i32, i32, i32} %d, 2
        %d3 = extractvalue {i32, i32, i32, i32} %d, 3
        %r0 = insertelement <4 x i32> poison, i32 %d0, i32 0
        %r1 = insertelement <4 x i32> %r0, i32 %d1, i32 1
        %r2 = insertelement <4 x i32> %r1, i32 %d2, i32 2
        %r3 = insertelement <4 x i32> %r2, i32 %d3, i32 3
        ret <4 x i32> %r3
      }

  # 2:4 products. The description is of the dense matrix that a and its codes stand for. With the selector 0,
  # threads 0 and 1 of each group give the codes of 16-bit values; the other two hold copies that go unread.
  - arch: nvptx64
    features: [ptx85]
    cycles: 8
    variants:
      - {name: mma_sp_f16, T: f16}
      - {name: mma_sp_bf16, T: bf16}
    computes: |
      kernel mma(a: $(T)[16, 32], b: $(T)[32, 8], inout c: f32[16, 8]) {
        for m in 0..16 { for n in 0..8 { for k in 0..32 { c[m, n] += f32(a[m, k]) * f32(b[k, n]); } } }
      }
    fragments:
      a: *halves_of_a
      b: [[reg(4), lane(4)@1, reg(2)], [lane(8)@4]]
      c: *sums
      codes: [[reg(2), lane(8)], [lane(2)@1], [lane(2)@2]]
    llvm: |
      define <4 x float> @mma(<4 x i32> %a, <4 x i32> %b, <4 x float> %c, i32 %codes) {
        %a0 = extractelement <4 x i32> %a, i32 0
        %a1 = extractelement <4 x i32> %a, i32 1
        %a2 = extractelement <4 x i32> %a, i32 2
        %a3 = extractelement <4 x i32> %a, i32 3
        %b0 = extractelement <4 x i32> %b, i32 0
        %b1 = extractelement <4 x i32> %b, i32 1
        %b2 = extractelement <4 x i32> %b, i32 2
        %b3 = extractelement <4 x i32> %b, i32 3
        %c0 = extractelement <4 x float> %c, i32 0
        %c1 = extractelement <4 x float> %c, i32 1
        %c2 = extractelement <4 x float> %c, i32 2
        %c3 = extractelement <4 x float> %c, i32 3
        %d = call {float, float, float, float} asm
          "mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.$(T).$(T).f32 {$0,$1,$2,$3}, {$4,$5,$6,$7}, {$8,$9,$10,$11}, {$12,$13,$14,$15}, $16, 0;",
          "=f,=f,=f,=f,r,r,r,r,r,r,r,r,f,f,f,f,r"(
          i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1, i32 %b2, i32 %b3,
          float %c0, float %c1, float %c2, float %c3, i32 %codes) convergent nounwind memory(none)
        %d0 = extractvalue {float, float, float, float} %d, 0
        %d1 = extractvalue {float, float, float, float} %d, 1
        %d2 = extractvalue {float, float, float, float} %d, 2
        %d3 = extractvalue {float, float, float, float} %d, 3
        %r0 = insertelement <4 x float> poison, float %d0, i32 0
        %r1 = insertelement <4 x float> %r0, float %d1, i32 1
        %r2 = insertelement <4 x float> %r1, float %d2, i32 2
        %r3 = insertelement <4 x float> %r2, float %d3, i32 3
        ret <4 x float> %r3
      }

  - arch: nvptx64
    features: [ptx85]
    cycles: 8
    variants:
      - {name: mma_sp_i8i8, A: i8, B: i8, TYPES: s8.s8}
      - {name: mma_sp_i8u8, A: i8, B: u8, TYPES: s8.u8}
      - {name: mma_sp_u8i8, A: u8, B: i8, TYPES: u8.s8}
      - {name: mma_sp_u8u8, A: u8, B: u8, TYPES: u8.u8}
    computes: |
      kernel mma(a: $(A)[16, 64], b: $(B)[64, 8], inout c: i32[16, 8]) {
        for m in 0..16 { for n in 0..8 { for k in 0..64 { c[m, n] += i32(a[m, k]) * i32(b[k, n]); } } }
      }
    fragments:
      a: *bytes_of_a
      b: [[reg(4), lane(4)@1, reg(4)], [lane(8)@4]]
      c: *sums
      codes: [[lane(2)@1, lane(8)@4], [lane(2)@2, reg(2)]]
    llvm: |
      define <4 x i32> @mma(<4 x i32> %a, <4 x i32> %b, <4 x i32> %c, i32 %codes) {
        %a0 = extractelement <4 x i32> %a, i32 0
        %a1 = extractelement <4 x i32> %a, i32 1
        %a2 = extractelement <4 x i32> %a, i32 2
        %a3 = extractelement <4 x i32> %a, i32 3
        %b0 = extractelement <4 x i32> %b, i32 0
        %b1 = extractelement <4 x i32> %b, i32 1
        %b2 = extractelement <4 x i32> %b, i32 2
        %b3 = extractelement <4 x i32> %b, i32 3
        %c0 = extractelement <4 x i32> %c, i32 0
        %c1 = extractelement <4 x i32> %c, i32 1
        %c2 = extractelement <4 x i32> %c, i32 2
        %c3 = extractelement <4 x i32> %c, i32 3
        %d = call {i32, i32, i32, i32} asm
          "mma.sp::ordered_metadata.sync.aligned.m16n8k64.row.col.s32.$(TYPES).s32 {$0,$1,$2,$3}, {$4,$5,$6,$7}, {$8,$9,$10,$11}, {$12,$13,$14,$15}, $16, 0;",
          "=r,=r,=r,=r,r,r,r,r,r,r,r,r,r,r,r,r,r"(
          i32 %a0, i32 %a1, i32 %a2, i32 %a3, i32 %b0, i32 %b1, i32 %b2, i32 %b3,
          i32 %c0, i32 %c1, i32 %c2, i32 %c3, i32 %codes) convergent nounwind memory(none)
        %d0 = extractvalue {i32, i32, i32, i32} %d, 0
        %d1 = extractvalue {i32, i32, i32, i32} %d, 1
        %d2 = extractvalue {i32, i32, i32, i32} %d, 2
        %d3 = extractvalue {i32, i32, i32, i32} %d, 3
        %r0 = insertelement <4 x i32> poison, i32 %d0, i32 0
        %r1 = insertelement <4 x i32> %r0, i32 %d1, i32 1
        %r2 = insertelement <4 x i32> %r1, i32 %d2, i32 2
        %r3 = insertelement <4 x i32> %r2, i32 %d3, i32 3
        ret <4 x i32> %r3
      }
