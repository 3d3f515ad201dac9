# Posits whose arithmetic is that of posit.c.
datatypes:
  - name: softposit16
    code: 201
    bits: 16
    extern:
      - {op: add, function: p16_add}
      - {op: mul, function: p16_mul}
      - {op: lt, function: p16_less}
      - {op: cast, to: f32, function: p16_to_float}
      - {op: cast, from: f32, function: p16_from_float}
      - {op: constant, function: p16_from_double}

  - name: softposit8
    bits: 8
    extern:
      - {op: add, function: p8_add}
      - {op: mul, function: p8_mul}
      - {op: cast, to: f32, function: p8_to_float}
      - {op: constant, function: p8_from_double}
