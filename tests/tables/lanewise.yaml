# A lanewise entry with an odd shape, its operands in another order, and b stored by depth.
intrinsics:
  - name: pairs_3x2
    arch: any
    cycles: 0.001
    lanewise: lanes
    computes: |
      kernel pairs(inout c: i32[3], b: i8[2, 3], a: u8[2]) {
        for k in 0..2 { c[:] += b[k, :] * a[k]; }
      }
    llvm: |
      define <3 x i32> @lanes(<3 x i32> %c, <6 x i8> %b, <6 x i8> %a) {
        %x = zext <6 x i8> %a to <6 x i32>
        %y = sext <6 x i8> %b to <6 x i32>
        %products = mul <6 x i32> %x, %y
        %even = shufflevector <6 x i32> %products, <6 x i32> poison, <3 x i32> <i32 0, i32 2, i32 4>
        %odd = shufflevector <6 x i32> %products, <6 x i32> poison, <3 x i32> <i32 1, i32 3, i32 5>
        %sums = add <3 x i32> %even, %odd
        %r = add <3 x i32> %c, %sums
        ret <3 x i32> %r
      }
      define <3 x i32> @pairs(<3 x i32> %c, <6 x i8> %b, <2 x i8> %a) {
        %as = shufflevector <2 x i8> %a, <2 x i8> poison, <6 x i32> <i32 0, i32 1, i32 0, i32 1, i32 0, i32 1>
        %bs = shufflevector <6 x i8> %b, <6 x i8> poison, <6 x i32> <i32 0, i32 3, i32 1, i32 4, i32 2, i32 5>
        %r = call <3 x i32> @lanes(<3 x i32> %c, <6 x i8> %bs, <6 x i8> %as)
        ret <3 x i32> %r
      }
