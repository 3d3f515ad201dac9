datatypes:
  - name: distance
    bits: 32
    extern:
      - {op: add, function: distance_shorter}
      - {op: mul, function: distance_joined}
      - {op: constant, function: distance_from_double}
