# Widening products on AArch64. Costs are those of a core with two vector pipes.
intrinsics:
  # Each of four lanes takes one 32-bit word of `b`, and all share the word that is `a`.
  - arch: aarch64
    cycles: 0.5
    variants:
      - {name: neon_sdot, features: [dotprod], OP: sdot.v4i32.v16i8, A: i8, B: i8, C: i32, K: 4, H: 16, L: i8, S: i32}
      - {name: neon_udot, features: [dotprod], OP: udot.v4i32.v16i8, A: u8, B: u8, C: i32, K: 4, H: 16, L: i8, S: i32}
      - {name: neon_usdot, features: [i8mm], OP: usdot.v4i32.v16i8, A: u8, B: i8, C: i32, K: 4, H: 16, L: i8, S: i32}
      - name: neon_bfdot
        features: [bf16]
        subnormals: flushed
        OP: bfdot.v4f32.v8bf16
        A: bf16
        B: bf16
        C: f32
        K: 2
        H: 8
        L: bfloat
        S: float
    computes: |
      kernel dot(a: $(A)[$(K)], b: $(B)[4, $(K)], inout c: $(C)[4]) {
        for i in 0..4 { for k in 0..$(K) { c[i] += $(C)(a[k]) * $(C)(b[i, k]); } }
      }
    llvm: |
      declare <4 x $(S)> @llvm.aarch64.neon.$(OP)(<4 x $(S)>, <$(H) x $(L)>, <$(H) x $(L)>)
      define <4 x $(S)> @lanes(<$(H) x $(L)> %a, <$(H) x $(L)> %b, <4 x $(S)> %c) {
        %r = call <4 x $(S)> @llvm.aarch64.neon.$(OP)(<4 x $(S)> %c, <$(H) x $(L)> %a, <$(H) x $(L)> %b)
        ret <4 x $(S)> %r
      }
      define <4 x $(S)> @dot(<$(K) x $(L)> %a, <$(H) x $(L)> %b, <4 x $(S)> %c) {
        %word = bitcast <$(K) x $(L)> %a to <1 x i32>
        %words = shufflevector <1 x i32> %word, <1 x i32> poison, <4 x i32> zeroinitializer
        %as = bitcast <4 x i32> %words to <$(H) x $(L)>
        %r = call <4 x $(S)> @lanes(<$(H) x $(L)> %as, <$(H) x $(L)> %b, <4 x $(S)> %c)
        ret <4 x $(S)> %r
      }
    lanewise: lanes

  # Two rows by two columns, each of them half a register long.
  - arch: aarch64
    features: [i8mm]
    cycles: 0.5
    variants:
      - {name: neon_smmla, OP: smmla.v4i32.v16i8, A: i8, B: i8, C: i32, K: 8, FACTOR: 16 x i8, SUMS: 4 x i32}
      - {name: neon_ummla, OP: ummla.v4i32.v16i8, A: u8, B: u8, C: i32, K: 8, FACTOR: 16 x i8, SUMS: 4 x i32}
      - {name: neon_usmmla, OP: usmmla.v4i32.v16i8, A: u8, B: i8, C: i32, K: 8, FACTOR: 16 x i8, SUMS: 4 x i32}
      - name: neon_bfmmla
        features: [bf16]
        subnormals: flushed
        OP: bfmmla
        A: bf16
        B: bf16
        C: f32
        K: 4
        FACTOR: 8 x bfloat
        SUMS: 4 x float
    computes: |
      kernel product(a: $(A)[2, $(K)], b: $(B)[2, $(K)], inout c: $(C)[2, 2]) {
        for m in 0..2 { for n in 0..2 { for k in 0..$(K) { c[m, n] += $(C)(a[m, k]) * $(C)(b[n, k]); } } }
      }
    llvm: |
      declare <$(SUMS)> @llvm.aarch64.neon.$(OP)(<$(SUMS)>, <$(FACTOR)>, <$(FACTOR)>)
      define <$(SUMS)> @product(<$(FACTOR)> %a, <$(FACTOR)> %b, <$(SUMS)> %c) {
        %r = call <$(SUMS)> @llvm.aarch64.neon.$(OP)(<$(SUMS)> %c, <$(FACTOR)> %a, <$(FACTOR)> %b)
        ret <$(SUMS)> %r
      }

  # For bytes and words on a core without dot products.
  - name: neon_smlal
    arch: aarch64
    features: [neon]
    cycles: 0.5
    computes: |
      kernel madd(a: i16[1], b: i16[4], inout c: i32[4]) {
        for i in 0..4 { c[i] += i32(a[0]) * i32(b[i]); }
      }
    llvm: |
      declare <4 x i32> @llvm.aarch64.neon.smull.v4i32(<4 x i16>, <4 x i16>)
      define <4 x i32> @lanes(<4 x i16> %a, <4 x i16> %b, <4 x i32> %c) {
        %products = call <4 x i32> @llvm.aarch64.neon.smull.v4i32(<4 x i16> %a, <4 x i16> %b)
        %r = add <4 x i32> %c, %products
        ret <4 x i32> %r
      }
      define <4 x i32> @madd(<1 x i16> %a, <4 x i16> %b, <4 x i32> %c) {
        %as = shufflevector <1 x i16> %a, <1 x i16> poison, <4 x i32> zeroinitializer
        %r = call <4 x i32> @lanes(<4 x i16> %as, <4 x i16> %b, <4 x i32> %c)
        ret <4 x i32> %r
      }
    lanewise: lanes
