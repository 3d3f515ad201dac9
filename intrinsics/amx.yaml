# Products of AMX tiles, which are 16 rows of 64 bytes in eight registers of their own. K is cut into 16
# groups of one 32-bit word each. Operands are flat vectors like any others: once these functions are
# inlined, LLVM cancels each cast from a tile against the cast back, and writes the tile configuration.
intrinsics:
  - arch: x86_64
    features: [amx-int8]
    cycles: 16
    registers: 8
    temporaries: 1 # not used, but it rules out a block of 6 x 1, which loads more tiles than 2 x 2
    load: {a: load_factor, b: load_factor, c: load_sums}
    store: {c: store_sums}
    variants:
      - {name: amx_u8i8, OP: tdpbusd, A: u8, B: i8, C: i32, K: 4, FACTOR: 1024 x i8, F: v1024i8, SUMS: 256 x i32}
      - {name: amx_i8u8, OP: tdpbsud, A: i8, B: u8, C: i32, K: 4, FACTOR: 1024 x i8, F: v1024i8, SUMS: 256 x i32}
      - {name: amx_i8i8, OP: tdpbssd, A: i8, B: i8, C: i32, K: 4, FACTOR: 1024 x i8, F: v1024i8, SUMS: 256 x i32}
      - {name: amx_u8u8, OP: tdpbuud, A: u8, B: u8, C: i32, K: 4, FACTOR: 1024 x i8, F: v1024i8, SUMS: 256 x i32}
      - name: amx_bf16
        features: [amx-bf16]
        subnormals: flushed
        OP: tdpbf16ps
        A: bf16
        B: bf16
        C: f32
        K: 2
        FACTOR: 512 x bfloat
        F: v512bf16
        SUMS: 256 x float
    computes: |
      kernel product(a: $(A)[16, 16, $(K)], b: $(B)[16, 16, $(K)], inout c: $(C)[16, 16]) {
        for m in 0..16 { for n in 0..16 { for group in 0..16 { for k in 0..$(K) {
          c[m, n] += $(C)(a[m, group, k]) * $(C)(b[group, n, k]);
        } } } }
      }
    llvm: |
      declare x86_amx @llvm.x86.$(OP).internal(i16, i16, i16, x86_amx, x86_amx, x86_amx)
      declare x86_amx @llvm.x86.tileloadd64.internal(i16, i16, ptr, i64)
      declare void @llvm.x86.tilestored64.internal(i16, i16, ptr, i64, x86_amx)
      declare x86_amx @llvm.x86.cast.vector.to.tile.$(F)(<$(FACTOR)>)
      declare x86_amx @llvm.x86.cast.vector.to.tile.v256$(C)(<$(SUMS)>)
      declare <$(FACTOR)> @llvm.x86.cast.tile.to.vector.$(F)(x86_amx)
      declare <$(SUMS)> @llvm.x86.cast.tile.to.vector.v256$(C)(x86_amx)

      define <$(SUMS)> @product(<$(FACTOR)> %a, <$(FACTOR)> %b, <$(SUMS)> %c) {
        %ta = call x86_amx @llvm.x86.cast.vector.to.tile.$(F)(<$(FACTOR)> %a)
        %tb = call x86_amx @llvm.x86.cast.vector.to.tile.$(F)(<$(FACTOR)> %b)
        %tc = call x86_amx @llvm.x86.cast.vector.to.tile.v256$(C)(<$(SUMS)> %c)
        %tile = call x86_amx @llvm.x86.$(OP).internal(i16 16, i16 64, i16 64, x86_amx %tc, x86_amx %ta, x86_amx %tb)
        %r = call <$(SUMS)> @llvm.x86.cast.tile.to.vector.v256$(C)(x86_amx %tile)
        ret <$(SUMS)> %r
      }

      define <$(FACTOR)> @load_factor(ptr %address, i64 %stride) {
        %tile = call x86_amx @llvm.x86.tileloadd64.internal(i16 16, i16 64, ptr %address, i64 %stride)
        %r = call <$(FACTOR)> @llvm.x86.cast.tile.to.vector.$(F)(x86_amx %tile)
        ret <$(FACTOR)> %r
      }

      define <$(SUMS)> @load_sums(ptr %address, i64 %stride) {
        %tile = call x86_amx @llvm.x86.tileloadd64.internal(i16 16, i16 64, ptr %address, i64 %stride)
        %r = call <$(SUMS)> @llvm.x86.cast.tile.to.vector.v256$(C)(x86_amx %tile)
        ret <$(SUMS)> %r
      }

      define void @store_sums(ptr %address, i64 %stride, <$(SUMS)> %c) {
        %tile = call x86_amx @llvm.x86.cast.vector.to.tile.v256$(C)(<$(SUMS)> %c)
        call void @llvm.x86.tilestored64.internal(i16 16, i16 64, ptr %address, i64 %stride, x86_amx %tile)
        ret void
      }
