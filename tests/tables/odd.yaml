# Entries in plain LLVM whose shapes, layouts and operand orders no shipped one has. They are too slow to
# be chosen unless a kernel names them.
intrinsics:
  # An outer product, with the accumulator first.
  - name: outer_5x3
    arch: any
    cycles: 1000
    computes: |
      kernel outer(inout z: f32[5, 3], y: f32[3], x: f32[5]) {
        for j in 0..3 { for i in 0..5 { z[i, j] = y[j] * x[i] + z[i, j]; } }
      }
    llvm: |
      define <15 x float> @outer(<15 x float> %z, <3 x float> %y, <5 x float> %x) {
        %a0 = shufflevector <5 x float> %x, <5 x float> poison,
            <15 x i32> <i32 0, i32 0, i32 0, i32 1, i32 1, i32 1, i32 2, i32 2, i32 2, i32 3, i32 3, i32 3, i32 4, i32 4, i32 4>
        %b0 = shufflevector <3 x float> %y, <3 x float> poison,
            <15 x i32> <i32 0, i32 1, i32 2, i32 0, i32 1, i32 2, i32 0, i32 1, i32 2, i32 0, i32 1, i32 2, i32 0, i32 1, i32 2>
        %p0 = fmul <15 x float> %a0, %b0
        %s0 = fadd <15 x float> %z, %p0
        ret <15 x float> %s0
      }

  # Depth 3, with b stored by depth.
  - name: deep_4x3
    arch: any
    cycles: 1000
    computes: |
      kernel deep(b: i16[3, 4], a: i16[3], inout c: i32[4]) {
        for k in 0..3 { c[:] += b[k, :] * a[k]; }
      }
    llvm: |
      define <4 x i32> @deep(<12 x i16> %b, <3 x i16> %a, <4 x i32> %c) {
        %wa = sext <3 x i16> %a to <3 x i32>
        %wb = sext <12 x i16> %b to <12 x i32>
        %a0 = shufflevector <3 x i32> %wa, <3 x i32> poison, <4 x i32> <i32 0, i32 0, i32 0, i32 0>
        %b0 = shufflevector <12 x i32> %wb, <12 x i32> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
        %p0 = mul <4 x i32> %a0, %b0
        %s0 = add <4 x i32> %c, %p0
        %a1 = shufflevector <3 x i32> %wa, <3 x i32> poison, <4 x i32> <i32 1, i32 1, i32 1, i32 1>
        %b1 = shufflevector <12 x i32> %wb, <12 x i32> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
        %p1 = mul <4 x i32> %a1, %b1
        %s1 = add <4 x i32> %s0, %p1
        %a2 = shufflevector <3 x i32> %wa, <3 x i32> poison, <4 x i32> <i32 2, i32 2, i32 2, i32 2>
        %b2 = shufflevector <12 x i32> %wb, <12 x i32> poison, <4 x i32> <i32 8, i32 9, i32 10, i32 11>
        %p2 = mul <4 x i32> %a2, %b2
        %s2 = add <4 x i32> %s1, %p2
        ret <4 x i32> %s2
      }

  # Every operand by columns.
  - name: columns_3x2x2
    arch: any
    cycles: 1000
    computes: |
      kernel columns(a: f64[2, 3], b: f64[2, 2], inout c: f64[2, 3]) {
        for m in 0..3 { for n in 0..2 { for k in 0..2 { c[n, m] += a[k, m] * b[n, k]; } } }
      }
    llvm: |
      define <6 x double> @columns(<6 x double> %a, <4 x double> %b, <6 x double> %c) {
        %a0 = shufflevector <6 x double> %a, <6 x double> poison,
            <6 x i32> <i32 0, i32 1, i32 2, i32 0, i32 1, i32 2>
        %b0 = shufflevector <4 x double> %b, <4 x double> poison,
            <6 x i32> <i32 0, i32 0, i32 0, i32 2, i32 2, i32 2>
        %p0 = fmul <6 x double> %a0, %b0
        %s0 = fadd <6 x double> %c, %p0
        %a1 = shufflevector <6 x double> %a, <6 x double> poison,
            <6 x i32> <i32 3, i32 4, i32 5, i32 3, i32 4, i32 5>
        %b1 = shufflevector <4 x double> %b, <4 x double> poison,
            <6 x i32> <i32 1, i32 1, i32 1, i32 3, i32 3, i32 3>
        %p1 = fmul <6 x double> %a1, %b1
        %s1 = fadd <6 x double> %s0, %p1
        ret <6 x double> %s1
      }

  # A single sum, of signed by signed.
  - name: single_4
    arch: any
    cycles: 1000
    computes: |
      kernel single(a: i8[4], b: i8[4], inout c: i32[1]) {
        c[0] += reduce_sum(a[:] * b[:]);
      }
    llvm: |
      declare i32 @llvm.vector.reduce.add.v4i32(<4 x i32>)
      define <1 x i32> @single(<4 x i8> %a, <4 x i8> %b, <1 x i32> %c) {
        %wa = sext <4 x i8> %a to <4 x i32>
        %wb = sext <4 x i8> %b to <4 x i32>
        %products = mul <4 x i32> %wa, %wb
        %sum = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %products)
        %sums = bitcast i32 %sum to <1 x i32>
        %r = add <1 x i32> %c, %sums
        ret <1 x i32> %r
      }

  # Unsigned sums, and lanes of c that alternate between the two halves of b.
  - name: woven_4x1
    arch: any
    cycles: 1000
    computes: |
      kernel woven(a: u8[1], b: u8[4], inout c: u32[4]) {
        for n in 0..4 { c[n % 2 * 2 + n / 2] += u32(a[0]) * u32(b[n]); }
      }
    llvm: |
      define <4 x i32> @woven(<1 x i8> %a, <4 x i8> %b, <4 x i32> %c) {
        %wa = zext <1 x i8> %a to <1 x i32>
        %wb = zext <4 x i8> %b to <4 x i32>
        %a0 = shufflevector <1 x i32> %wa, <1 x i32> poison, <4 x i32> <i32 0, i32 0, i32 0, i32 0>
        %b0 = shufflevector <4 x i32> %wb, <4 x i32> poison, <4 x i32> <i32 0, i32 2, i32 1, i32 3>
        %p0 = mul <4 x i32> %a0, %b0
        %s0 = add <4 x i32> %c, %p0
        ret <4 x i32> %s0
      }

  # Split K, and its own loads and stores, as a matrix unit has.
  - name: split_2x2x4
    arch: any
    cycles: 1000
    load: {a: load_bytes, b: load_bytes, c: load_sums}
    store: {c: store_sums}
    computes: |
      kernel split(a: u8[2, 4], b: i8[2, 2, 2], inout c: i32[2, 2]) {
        for k in 0..4 { for m in 0..2 { for n in 0..2 { c[m, n] += a[m, k] * b[k / 2, n, k % 2]; } } }
      }
    llvm: |
      define <4 x i32> @split(<8 x i8> %a, <8 x i8> %b, <4 x i32> %c) {
        %wa = zext <8 x i8> %a to <8 x i32>
        %wb = sext <8 x i8> %b to <8 x i32>
        %a0 = shufflevector <8 x i32> %wa, <8 x i32> poison, <4 x i32> <i32 0, i32 0, i32 4, i32 4>
        %b0 = shufflevector <8 x i32> %wb, <8 x i32> poison, <4 x i32> <i32 0, i32 2, i32 0, i32 2>
        %p0 = mul <4 x i32> %a0, %b0
        %s0 = add <4 x i32> %c, %p0
        %a1 = shufflevector <8 x i32> %wa, <8 x i32> poison, <4 x i32> <i32 1, i32 1, i32 5, i32 5>
        %b1 = shufflevector <8 x i32> %wb, <8 x i32> poison, <4 x i32> <i32 1, i32 3, i32 1, i32 3>
        %p1 = mul <4 x i32> %a1, %b1
        %s1 = add <4 x i32> %s0, %p1
        %a2 = shufflevector <8 x i32> %wa, <8 x i32> poison, <4 x i32> <i32 2, i32 2, i32 6, i32 6>
        %b2 = shufflevector <8 x i32> %wb, <8 x i32> poison, <4 x i32> <i32 4, i32 6, i32 4, i32 6>
        %p2 = mul <4 x i32> %a2, %b2
        %s2 = add <4 x i32> %s1, %p2
        %a3 = shufflevector <8 x i32> %wa, <8 x i32> poison, <4 x i32> <i32 3, i32 3, i32 7, i32 7>
        %b3 = shufflevector <8 x i32> %wb, <8 x i32> poison, <4 x i32> <i32 5, i32 7, i32 5, i32 7>
        %p3 = mul <4 x i32> %a3, %b3
        %s3 = add <4 x i32> %s2, %p3
        ret <4 x i32> %s3
      }
      define <8 x i8> @load_bytes(ptr %first, i64 %stride) {
        %second = getelementptr i8, ptr %first, i64 %stride
        %top = load <4 x i8>, ptr %first, align 1
        %bottom = load <4 x i8>, ptr %second, align 1
        %r = shufflevector <4 x i8> %top, <4 x i8> %bottom,
            <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
        ret <8 x i8> %r
      }
      define <4 x i32> @load_sums(ptr %first, i64 %stride) {
        %second = getelementptr i8, ptr %first, i64 %stride
        %top = load <2 x i32>, ptr %first, align 1
        %bottom = load <2 x i32>, ptr %second, align 1
        %r = shufflevector <2 x i32> %top, <2 x i32> %bottom, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
        ret <4 x i32> %r
      }
      define void @store_sums(ptr %first, i64 %stride, <4 x i32> %c) {
        %next = getelementptr i8, ptr %first, i64 %stride
        %top = shufflevector <4 x i32> %c, <4 x i32> poison, <2 x i32> <i32 0, i32 1>
        %bottom = shufflevector <4 x i32> %c, <4 x i32> poison, <2 x i32> <i32 2, i32 3>
        store <2 x i32> %top, ptr %first, align 1
        store <2 x i32> %bottom, ptr %next, align 1
        ret void
      }
