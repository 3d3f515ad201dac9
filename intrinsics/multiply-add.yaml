# One element times a vector, added to a vector. These are plain LLVM, which picks the instruction; a
# variant says how wide a vector the processor has and what it costs. The generic ones fit every target.
intrinsics:
  - arch: x86_64
    cycles: 0.5
    variants:
      - {name: madd_f32_avx512, features: [avx512f], T: f32, L: float, N: 16}
      - {name: madd_f64_avx512, features: [avx512f], T: f64, L: double, N: 8}
      - {name: madd_f32_avx2, features: [avx2, fma], T: f32, L: float, N: 8}
      - {name: madd_f64_avx2, features: [avx2, fma], T: f64, L: double, N: 4}
      - {name: madd_f32_neon, arch: aarch64, features: [neon], T: f32, L: float, N: 4}
      - {name: madd_f64_neon, arch: aarch64, features: [neon], T: f64, L: double, N: 2}
      - {name: madd_f32_generic, arch: any, T: f32, L: float, N: 4, cycles: 2, temporaries: 1}
      - {name: madd_f64_generic, arch: any, T: f64, L: double, N: 2, cycles: 2, temporaries: 1}
    computes: &madd |
      kernel madd(a: $(T)[1], b: $(T)[$(N)], inout c: $(T)[$(N)]) {
        for i in 0..$(N) { c[i] += a[0] * b[i]; }
      }
    llvm: |
      declare <$(N) x $(L)> @llvm.fmuladd.v$(N)$(T)(<$(N) x $(L)>, <$(N) x $(L)>, <$(N) x $(L)>)
      define <$(N) x $(L)> @lanes(<$(N) x $(L)> %a, <$(N) x $(L)> %b, <$(N) x $(L)> %c) {
        %r = call <$(N) x $(L)> @llvm.fmuladd.v$(N)$(T)(<$(N) x $(L)> %a, <$(N) x $(L)> %b, <$(N) x $(L)> %c)
        ret <$(N) x $(L)> %r
      }
      define <$(N) x $(L)> @madd(<1 x $(L)> %a, <$(N) x $(L)> %b, <$(N) x $(L)> %c) {
        %as = shufflevector <1 x $(L)> %a, <1 x $(L)> poison, <$(N) x i32> zeroinitializer
        %r = call <$(N) x $(L)> @lanes(<$(N) x $(L)> %as, <$(N) x $(L)> %b, <$(N) x $(L)> %c)
        ret <$(N) x $(L)> %r
      }
    lanewise: lanes

  # SSE's addition overwrites an operand. The empty assembly keeps the products alive, so that this is c: left
  # to choose, LLVM moves the accumulators from register to register until they spill.
  - arch: x86_64
    features: [sse2]
    cycles: 1
    temporaries: 1
    variants:
      - {name: madd_f32_sse2, T: f32, L: float, N: 4}
      - {name: madd_f64_sse2, T: f64, L: double, N: 2}
    computes: *madd
    llvm: |
      define <$(N) x $(L)> @lanes(<$(N) x $(L)> %a, <$(N) x $(L)> %b, <$(N) x $(L)> %c) {
        %products = fmul <$(N) x $(L)> %a, %b
        %r = fadd <$(N) x $(L)> %c, %products
        call void asm sideeffect "", "v"(<$(N) x $(L)> %products)
        ret <$(N) x $(L)> %r
      }
      define <$(N) x $(L)> @madd(<1 x $(L)> %a, <$(N) x $(L)> %b, <$(N) x $(L)> %c) {
        %as = shufflevector <1 x $(L)> %a, <1 x $(L)> poison, <$(N) x i32> zeroinitializer
        %r = call <$(N) x $(L)> @lanes(<$(N) x $(L)> %as, <$(N) x $(L)> %b, <$(N) x $(L)> %c)
        ret <$(N) x $(L)> %r
      }
    lanewise: lanes

  # Where there is no multiplication this wide, LLVM builds one from narrower ones, in more registers.
  - arch: x86_64
    temporaries: 1
    variants:
      - {name: madd_i32_avx512, features: [avx512f], T: i32, N: 16, cycles: 1.5}
      - {name: madd_i64_avx512, features: [avx512dq], T: i64, N: 8, cycles: 2}
      - {name: madd_i32_avx2, features: [avx2], T: i32, N: 8, cycles: 1, temporaries: 2}
      - {name: madd_i32_neon, arch: aarch64, features: [neon], T: i32, N: 4, cycles: 1, temporaries: 0}
      - {name: madd_i32_generic, arch: any, T: i32, N: 4, cycles: 3, temporaries: 7}
      - {name: madd_i64_generic, arch: any, T: i64, N: 2, cycles: 3, temporaries: 7}
    computes: *madd
    llvm: |
      define <$(N) x $(T)> @lanes(<$(N) x $(T)> %a, <$(N) x $(T)> %b, <$(N) x $(T)> %c) {
        %products = mul <$(N) x $(T)> %a, %b
        %r = add <$(N) x $(T)> %c, %products
        ret <$(N) x $(T)> %r
      }
      define <$(N) x $(T)> @madd(<1 x $(T)> %a, <$(N) x $(T)> %b, <$(N) x $(T)> %c) {
        %as = shufflevector <1 x $(T)> %a, <1 x $(T)> poison, <$(N) x i32> zeroinitializer
        %r = call <$(N) x $(T)> @lanes(<$(N) x $(T)> %as, <$(N) x $(T)> %b, <$(N) x $(T)> %c)
        ret <$(N) x $(T)> %r
      }
    lanewise: lanes
