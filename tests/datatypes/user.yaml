# Types that use each way to define one.
datatypes:
  - {name: levels2, bits: 2, decodes_to: f32, values: [-1, -0.25, 0.25, 1]}
  - {name: sign, bits: 1, decodes_to: i8, values: [1, -1]}
  - {name: shuffled, bits: 2, decodes_to: f16, values: [3, .nan, -1, 3]}
  - {name: wide, bits: 4, decodes_to: f64, values: [9, 8, 7, 6, 5, 4, 3, 2, 1, 0, -1, -2, -3, -4, -5, 0.1]}
  - name: codebook
    bits: 4
    decodes_to: i8
    decode: |
      const BOOK = i8([-64, -40, -20, -10, -5, -2, -1, 1, 2, 5, 10, 20, 40, 63]);
      fn decode(bits) { return BOOK[bits]; }
  - name: leading_zeros
    bits: 16
    decodes_to: u8
    decode: |
      fn decode(bits) {
        var count = 0;
        for i in 0..16 {
          if bits >> i32(15 - i) != 0 { break; }
          count += 1;
        }
        return count;
      }
  - name: fixed # computes through C where it can
    bits: 32
    decodes_to: f64
    decode: "fn decode(bits) { return f64(i32(bits)) / 256; }"
    encode: "fn encode(x) { return u32(i32(round(x * 256))); }"
    extern:
      - {op: add, function: fixed_add}
  - name: mod13
    bits: 4
    extern:
      - {op: add, function: mod13_add}
      - {op: sub, function: mod13_sub}
      - {op: mul, function: mod13_mul_wrong}
      - {op: mul, function: mod13_mul, arch: x86_64}
      - {op: mul, function: mod13_mul, arch: aarch64}
      - {op: neg, function: mod13_neg}
      - {op: max, function: mod13_max}
      - {op: min, function: mod13_min}
      - {op: fma, function: mod13_fma}
      - {op: lt, function: mod13_less}
      - {op: cast, from: i8, function: mod13_from_i8}
      - {op: cast, to: f64, function: mod13_to_double}
      - {op: constant, function: mod13_from_double}
