# Number formats. Each decodes to a built-in type that holds all its values. Those that are floats are encoded
# from f32, so that an f32 is rounded only once. None depends on how the processor treats subnormal operands.
datatypes:
  # Integers wrap, as the built-in ones do.
  - name: i4
    bits: 4
    decodes_to: i8
    decode: "fn decode(bits) { return i8((bits ^ 8) - 8); }"
    encode: "fn encode(x) { return u8(x) & 15; }"

  - name: u4
    bits: 4
    decodes_to: u8
    decode: "fn decode(bits) { return bits; }"
    encode: "fn encode(x) { return x & 15; }"

  - name: i2
    bits: 2
    decodes_to: i8
    decode: "fn decode(bits) { return i8((bits ^ 2) - 2); }"
    encode: "fn encode(x) { return u8(x) & 3; }"

  # QLoRA's NormalFloat: quantiles of the normal distribution, scaled to [-1, 1].
  - name: nf4
    bits: 4
    decodes_to: f32
    values:
      [-1, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453,
       -0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0,
       0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224,
       0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1]

  # OCP FP4. It has no infinity and no NaN: what is too large saturates, and a NaN becomes a zero.
  - name: f4e2m1
    bits: 4
    decodes_to: f32
    values: [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6]
    encode: |
      fn encode(x) {
        // A tie goes to the even code, so every other comparison includes its end.
        let a = abs(x);
        let code = i32(a > 0.25) + i32(a >= 0.75) + i32(a > 1.25) + i32(a >= 1.75)
                 + i32(a > 2.5) + i32(a >= 3.5) + i32(a > 5);
        return u8(code | bitcast(i32, x) >> 28 & 8);
      }

  # OCP FP8 E4M3. It has no infinity: what rounds to more than 448 becomes NaN.
  - name: f8e4m3
    bits: 8
    decodes_to: f32
    decode: |
      fn decode(bits) {
        // As an f16 it is 2^8 times too small. The exponent's top bit starts as a copy of the sign, and ends as
        // the carry out of the seven bits below it, which only a NaN has.
        let moved = i16(i8(bits) << 7);
        return bitcast(f16, moved ^ i16(moved + 0x80) & 0x4000) * 256;
      }
    encode: |
      fn encode(x) {
        let magnitude = bitcast(i32, x) & 0x7FFFFFFF;
        let normal = (min(magnitude, 0x7F000000) + 0x7FFFF + (magnitude >> 20 & 1) >> 20) - (120 << 3);
        let subnormal = i32(round(min(abs(x), 1) * 512));
        let code = select(magnitude < 121 << 23, subnormal, min(normal, 0x7F));
        return u8(code | bitcast(i32, x) >> 24 & 0x80);
      }

  # OCP FP8 E5M2: the top byte of an f16.
  - name: f8e5m2
    bits: 8
    decodes_to: f32
    decode: "fn decode(bits) { return f32(bitcast(f16, u16(bits << 8))); }"
    encode: |
      fn encode(x) {
        let magnitude = bitcast(i32, x) & 0x7FFFFFFF;
        let normal = (min(magnitude, 0x7F000000) + 0xFFFFF + (magnitude >> 21 & 1) >> 21) - (112 << 2);
        let subnormal = i32(round(min(abs(x), 1) * 65536));
        let code = select(magnitude < 113 << 23, subnormal, min(normal, 0x7C));
        return u8(select(x != x, 0x7E, code) | bitcast(i32, x) >> 24 & 0x80);
      }

  # The scale of OCP's MX formats: 2^(bits - 127), and 255 is NaN. It has no zero and no sign, so those become
  # NaN, as does what is too large. A value half way between two powers goes up.
  - name: e8m0
    bits: 8
    decodes_to: f32
    decode: |
      fn decode(bits) {
        // The top bit of the fraction makes both 2^-127 and a NaN.
        return bitcast(f32, bits << 23 | select(bits == 0 || bits == 255, 1 << 22, 0));
      }
    encode: |
      fn encode(x) {
        let word = bitcast(i32, x);
        let code = select(word < 1 << 23, i32(word >= 3 << 21), min(word, 0x7F800000) + (1 << 22) >> 23);
        return u8(select(word > 0, code, 255));
      }

  # Posits of the 2022 standard, with two bits of exponent. Not-a-real is NaN. Rounding is of the string of bits,
  # with ties to even, and never reaches zero or not-a-real.
  - name: posit8
    bits: 8
    decodes_to: f32
    decode: |
      fn decode(bits) {
        let word = bits << 24;
        let body = abs(word) << 1;
        // The regime is a run of equal bits. Converting to a float counts them.
        let run = 157 - (bitcast(i32, f32((body ^ body >> 31) & -0x4000)) >> 23);
        let regime = select(body < 0, run, -1 - run);
        let rest = i32(u32(body << run + 2) >> 7);
        let value = bitcast(f32, (regime << 25) + rest + (127 << 23) | word & -0x80000000);
        return select(body == 0, select(word == 0, 0, nan), value);
      }
    encode: |
      fn encode(x) {
        let magnitude = bitcast(i32, x) & 0x7FFFFFFF;
        let scaled = clamp(magnitude, 127 - 24 << 23, 127 + 24 << 23) - (127 << 23);
        let regime = scaled >> 25;
        // Two bits that start and end the regime, the exponent and the fraction; shifting lengthens the regime.
        let shortest = select(regime < 0, 1 << 30, i32(1) << 31) | (scaled & 0x1FFFFFF) << 5;
        let shift = (regime ^ regime >> 31) + 25;
        let kept = shortest >> shift & 0x7f;
        let dropped = u32(shortest << 32 - shift);
        let code = kept + i32(dropped | u32(kept & 1) > 0x80000000);
        let signed = select(bitcast(i32, x) < 0, -code, code);
        return u8(select(magnitude >= 0x7F800000, 0x80, select(magnitude == 0, 0, signed)));
      }

  - name: posit16
    bits: 16
    decodes_to: f32
    decode: |
      fn decode(bits) {
        let word = bits << 16;
        let body = abs(word) << 1;
        // The regime is a run of equal bits. Converting to a float counts them.
        let run = 157 - (bitcast(i32, f32((body ^ body >> 31) & -0x4000)) >> 23);
        let regime = select(body < 0, run, -1 - run);
        let rest = i32(u32(body << run + 2) >> 7);
        let value = bitcast(f32, (regime << 25) + rest + (127 << 23) | word & -0x80000000);
        return select(body == 0, select(word == 0, 0, nan), value);
      }
    encode: |
      fn encode(x) {
        let magnitude = bitcast(i32, x) & 0x7FFFFFFF;
        let scaled = clamp(magnitude, 127 - 56 << 23, 127 + 56 << 23) - (127 << 23);
        let regime = scaled >> 25;
        // Two bits that start and end the regime, the exponent and the fraction; shifting lengthens the regime.
        let shortest = select(regime < 0, 1 << 30, i32(1) << 31) | (scaled & 0x1FFFFFF) << 5;
        let shift = (regime ^ regime >> 31) + 17;
        let kept = shortest >> shift & 0x7fff;
        let dropped = u32(shortest << 32 - shift);
        let code = kept + i32(dropped | u32(kept & 1) > 0x80000000);
        let signed = select(bitcast(i32, x) < 0, -code, code);
        return u16(select(magnitude >= 0x7F800000, 0x8000, select(magnitude == 0, 0, signed)));
      }
