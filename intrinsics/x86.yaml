# Dot products on x86-64. In dot_NxK, each of N lanes takes K neighbours from `b`, and all lanes share
# the K elements of `a`, which fill one 32-bit word. The instruction itself takes two whole vectors: that is
# @lanes.
intrinsics:
  # vpdpbusd: unsigned by signed bytes.
  - arch: x86_64
    cycles: 0.5
    variants:
      - {name: dot_16x4_vnni, features: [avx512vnni], N: 16, B: 64, BITS: 512}
      - {name: dot_8x4_avxvnni, features: [avxvnni], N: 8, B: 32, BITS: 256}
    computes: &bytes |
      kernel dot(a: u8[4], b: i8[$(N), 4], inout c: i32[$(N)]) {
        for i in 0..$(N) { for k in 0..4 { c[i] += i32(a[k]) * i32(b[i, k]); } }
      }
    llvm: |
      declare <$(N) x i32> @llvm.x86.avx512.vpdpbusd.$(BITS)(<$(N) x i32>, <$(N) x i32>, <$(N) x i32>)
      define <$(N) x i32> @lanes(<$(B) x i8> %a, <$(B) x i8> %b, <$(N) x i32> %c) {
        %as = bitcast <$(B) x i8> %a to <$(N) x i32>
        %bs = bitcast <$(B) x i8> %b to <$(N) x i32>
        %r = call <$(N) x i32> @llvm.x86.avx512.vpdpbusd.$(BITS)(<$(N) x i32> %c, <$(N) x i32> %as, <$(N) x i32> %bs)
        ret <$(N) x i32> %r
      }
      define <$(N) x i32> @dot(<4 x i8> %a, <$(B) x i8> %b, <$(N) x i32> %c) {
        %word = bitcast <4 x i8> %a to <1 x i32>
        %words = shufflevector <1 x i32> %word, <1 x i32> poison, <$(N) x i32> zeroinitializer
        %as = bitcast <$(N) x i32> %words to <$(B) x i8>
        %r = call <$(N) x i32> @lanes(<$(B) x i8> %as, <$(B) x i8> %b, <$(N) x i32> %c)
        ret <$(N) x i32> %r
      }
    lanewise: lanes

  # pmaddubsw, then pmaddwd by ones. The first saturates each pair's sum to 16 bits; 2 * 255 * 64 still fits.
  - arch: x86_64
    temporaries: 2
    exact_when: {b: [-64, 64]}
    variants:
      - name: dot_16x4_avx512
        features: [avx512bw]
        cycles: 1.5
        N: 16
        H: 32
        B: 64
        PAIRS: avx512.pmaddubs.w.512
        QUADS: avx512.pmaddw.d.512
      - name: dot_8x4_avx2
        features: [avx2]
        cycles: 1
        N: 8
        H: 16
        B: 32
        PAIRS: avx2.pmadd.ub.sw
        QUADS: avx2.pmadd.wd
    computes: *bytes
    llvm: |
      declare <$(H) x i16> @llvm.x86.$(PAIRS)(<$(B) x i8>, <$(B) x i8>)
      declare <$(N) x i32> @llvm.x86.$(QUADS)(<$(H) x i16>, <$(H) x i16>)
      define <$(N) x i32> @lanes(<$(B) x i8> %a, <$(B) x i8> %b, <$(N) x i32> %c) {
        %pairs = call <$(H) x i16> @llvm.x86.$(PAIRS)(<$(B) x i8> %a, <$(B) x i8> %b)
        %quads = call <$(N) x i32> @llvm.x86.$(QUADS)(<$(H) x i16> %pairs, <$(H) x i16> splat (i16 1))
        %r = add <$(N) x i32> %c, %quads
        ret <$(N) x i32> %r
      }
      define <$(N) x i32> @dot(<4 x i8> %a, <$(B) x i8> %b, <$(N) x i32> %c) {
        %word = bitcast <4 x i8> %a to <1 x i32>
        %words = shufflevector <1 x i32> %word, <1 x i32> poison, <$(N) x i32> zeroinitializer
        %as = bitcast <$(N) x i32> %words to <$(B) x i8>
        %r = call <$(N) x i32> @lanes(<$(B) x i8> %as, <$(B) x i8> %b, <$(N) x i32> %c)
        ret <$(N) x i32> %r
      }
    lanewise: lanes

  # The same two with the signed bytes shared, so that 4-bit weights need no shifting and nothing is transposed.
  - arch: x86_64
    cycles: 0.5
    variants:
      - {name: dot_16x4_vnni_i8u8, features: [avx512vnni], N: 16, B: 64, BITS: 512}
      - {name: dot_8x4_avxvnni_i8u8, features: [avxvnni], N: 8, B: 32, BITS: 256}
    computes: &mirrored |
      kernel dot(a: i8[4], b: u8[$(N), 4], inout c: i32[$(N)]) {
        for i in 0..$(N) { for k in 0..4 { c[i] += i32(a[k]) * i32(b[i, k]); } }
      }
    llvm: |
      declare <$(N) x i32> @llvm.x86.avx512.vpdpbusd.$(BITS)(<$(N) x i32>, <$(N) x i32>, <$(N) x i32>)
      define <$(N) x i32> @dot(<4 x i8> %a, <$(B) x i8> %b, <$(N) x i32> %c) {
        %word = bitcast <4 x i8> %a to <1 x i32>
        %as = shufflevector <1 x i32> %word, <1 x i32> poison, <$(N) x i32> zeroinitializer
        %bs = bitcast <$(B) x i8> %b to <$(N) x i32>
        %r = call <$(N) x i32> @llvm.x86.avx512.vpdpbusd.$(BITS)(<$(N) x i32> %c, <$(N) x i32> %bs, <$(N) x i32> %as)
        ret <$(N) x i32> %r
      }

  - arch: x86_64
    temporaries: 2
    exact_when: {b: [0, 128]}
    variants:
      - name: dot_16x4_avx512_i8u8
        features: [avx512bw]
        cycles: 1.5
        N: 16
        H: 32
        B: 64
        PAIRS: avx512.pmaddubs.w.512
        QUADS: avx512.pmaddw.d.512
      - name: dot_8x4_avx2_i8u8
        features: [avx2]
        cycles: 1
        N: 8
        H: 16
        B: 32
        PAIRS: avx2.pmadd.ub.sw
        QUADS: avx2.pmadd.wd
    computes: *mirrored
    llvm: |
      declare <$(H) x i16> @llvm.x86.$(PAIRS)(<$(B) x i8>, <$(B) x i8>)
      declare <$(N) x i32> @llvm.x86.$(QUADS)(<$(H) x i16>, <$(H) x i16>)
      define <$(N) x i32> @dot(<4 x i8> %a, <$(B) x i8> %b, <$(N) x i32> %c) {
        %word = bitcast <4 x i8> %a to <1 x i32>
        %words = shufflevector <1 x i32> %word, <1 x i32> poison, <$(N) x i32> zeroinitializer
        %as = bitcast <$(N) x i32> %words to <$(B) x i8>
        %pairs = call <$(H) x i16> @llvm.x86.$(PAIRS)(<$(B) x i8> %b, <$(B) x i8> %as)
        %quads = call <$(N) x i32> @llvm.x86.$(QUADS)(<$(H) x i16> %pairs, <$(H) x i16> splat (i16 1))
        %r = add <$(N) x i32> %c, %quads
        ret <$(N) x i32> %r
      }

  # vpdpwssd: signed 16-bit words.
  - arch: x86_64
    cycles: 0.5
    variants:
      - {name: dot_16x2_vnni, features: [avx512vnni], N: 16, H: 32, BITS: 512}
      - {name: dot_8x2_avxvnni, features: [avxvnni], N: 8, H: 16, BITS: 256}
    computes: &words |
      kernel dot(a: i16[2], b: i16[$(N), 2], inout c: i32[$(N)]) {
        for i in 0..$(N) { for k in 0..2 { c[i] += i32(a[k]) * i32(b[i, k]); } }
      }
    llvm: |
      declare <$(N) x i32> @llvm.x86.avx512.vpdpwssd.$(BITS)(<$(N) x i32>, <$(N) x i32>, <$(N) x i32>)
      define <$(N) x i32> @lanes(<$(H) x i16> %a, <$(H) x i16> %b, <$(N) x i32> %c) {
        %as = bitcast <$(H) x i16> %a to <$(N) x i32>
        %bs = bitcast <$(H) x i16> %b to <$(N) x i32>
        %r = call <$(N) x i32> @llvm.x86.avx512.vpdpwssd.$(BITS)(<$(N) x i32> %c, <$(N) x i32> %as, <$(N) x i32> %bs)
        ret <$(N) x i32> %r
      }
      define <$(N) x i32> @dot(<2 x i16> %a, <$(H) x i16> %b, <$(N) x i32> %c) {
        %word = bitcast <2 x i16> %a to <1 x i32>
        %words = shufflevector <1 x i32> %word, <1 x i32> poison, <$(N) x i32> zeroinitializer
        %as = bitcast <$(N) x i32> %words to <$(H) x i16>
        %r = call <$(N) x i32> @lanes(<$(H) x i16> %as, <$(H) x i16> %b, <$(N) x i32> %c)
        ret <$(N) x i32> %r
      }
    lanewise: lanes

  # pmaddwd, then an addition. It is exact, so without VNNI bytes are widened for it. The empty
  # assembly makes SSE's addition overwrite c, as in multiply-add.yaml. AVX2's may write any register, and
  # with none to spare LLVM's allocator spills.
  - arch: x86_64
    temporaries: 1
    variants:
      - {name: dot_16x2_avx512, features: [avx512bw], cycles: 1, N: 16, H: 32, PAIRS: avx512.pmaddw.d.512}
      - {name: dot_8x2_avx2, features: [avx2], cycles: 0.67, N: 8, H: 16, PAIRS: avx2.pmadd.wd, temporaries: 2}
      - {name: dot_4x2_sse2, features: [sse2], cycles: 0.67, N: 4, H: 8, PAIRS: sse2.pmadd.wd}
    computes: *words
    llvm: |
      declare <$(N) x i32> @llvm.x86.$(PAIRS)(<$(H) x i16>, <$(H) x i16>)
      define <$(N) x i32> @lanes(<$(H) x i16> %a, <$(H) x i16> %b, <$(N) x i32> %c) {
        %pairs = call <$(N) x i32> @llvm.x86.$(PAIRS)(<$(H) x i16> %a, <$(H) x i16> %b)
        %r = add <$(N) x i32> %c, %pairs
        call void asm sideeffect "", "v"(<$(N) x i32> %pairs)
        ret <$(N) x i32> %r
      }
      define <$(N) x i32> @dot(<2 x i16> %a, <$(H) x i16> %b, <$(N) x i32> %c) {
        %word = bitcast <2 x i16> %a to <1 x i32>
        %words = shufflevector <1 x i32> %word, <1 x i32> poison, <$(N) x i32> zeroinitializer
        %as = bitcast <$(N) x i32> %words to <$(H) x i16>
        %r = call <$(N) x i32> @lanes(<$(H) x i16> %as, <$(H) x i16> %b, <$(N) x i32> %c)
        ret <$(N) x i32> %r
      }
    lanewise: lanes

  # vdpbf16ps. The cost is that on AMD's processors; Intel's that are slower at it have tiles.
  - name: dot_16x2_bf16
    arch: x86_64
    features: [avx512bf16]
    cycles: 0.5
    subnormals: flushed
    computes: |
      kernel dot(a: bf16[2], b: bf16[16, 2], inout c: f32[16]) {
        for i in 0..16 { for k in 0..2 { c[i] += f32(a[k]) * f32(b[i, k]); } }
      }
    llvm: |
      declare <16 x float> @llvm.x86.avx512bf16.dpbf16ps.512(<16 x float>, <32 x bfloat>, <32 x bfloat>)
      define <16 x float> @lanes(<32 x bfloat> %a, <32 x bfloat> %b, <16 x float> %c) {
        %r = call <16 x float> @llvm.x86.avx512bf16.dpbf16ps.512(<16 x float> %c, <32 x bfloat> %a, <32 x bfloat> %b)
        ret <16 x float> %r
      }
      define <16 x float> @dot(<2 x bfloat> %a, <32 x bfloat> %b, <16 x float> %c) {
        %word = bitcast <2 x bfloat> %a to <1 x i32>
        %words = shufflevector <1 x i32> %word, <1 x i32> poison, <16 x i32> zeroinitializer
        %as = bitcast <16 x i32> %words to <32 x bfloat>
        %r = call <16 x float> @lanes(<32 x bfloat> %as, <32 x bfloat> %b, <16 x float> %c)
        ret <16 x float> %r
      }
    lanewise: lanes
