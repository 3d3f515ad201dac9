# Version 1 of the format, with every key. Never change this file. Its fingerprints were worked out apart from
# the compiler, by the definition in docs/tuning.md.
version: 1
records:
  - kernel: scaled
    target: haswell
    file: stored.tile
    fingerprint: "bd7fb0c6bde94bd3"
    settings: {BM: 12, BN: 24, POLICY: full_row}
    measured: {with: "M = 100, N = 100", threads: 1, time: "3.00 us", speedup: 1.10}
    note: "größer: \"kept\"\n#2"
  - kernel: scaled
    target: x86-64
    settings: {BM: 3, BN: 5}
  - kernel: scaled
    target: haswell
    defines: {T: bf16}
    settings: {BM: 7}
  - kernel: scaled_f16
    target: haswell
    file: stored.tile
    fingerprint: "1f0d06978ba49fe6"
    settings: {BN: 48}
  - kernel: elsewhere
    target: haswell
    file: other.tile
    settings: {}
