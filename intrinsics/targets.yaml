# Processors to compile for. `cpu` only tunes; `features` alone says which instructions may be used, and an
# object demands all of them. So a row leaves out what kernels have no use for.
targets:
  - name: x86-64
    triple: x86_64-unknown-linux-gnu
    cpu: x86-64
    features: [cmov, cx8, fxsr, mmx, sse2]
    vector_bytes: 16
    vector_registers: 16
    l1_bytes: 32768
    l2_bytes: 262144
    bypass_bytes: auto

  - name: x86-64-v2
    extends: x86-64
    cpu: x86-64-v2
    features: [cx16, sahf, popcnt, crc32, sse4.2]
    rounds_floats: true
    shuffles_by_lanes: true

  - name: x86-64-v3
    extends: x86-64-v2
    cpu: x86-64-v3
    features: [avx2, fma, f16c, bmi, bmi2, lzcnt, movbe, xsave]
    vector_bytes: 32
    masked_bytes: 4
    converts_f16: true
    has_fma: true

  - name: x86-64-v4
    extends: x86-64-v3
    cpu: x86-64-v4
    features: [avx512f, avx512bw, avx512cd, avx512dq, avx512vl]
    vector_bytes: 64
    vector_registers: 32
    masked_bytes: 1
    l2_bytes: 1048576

  - {name: haswell, extends: x86-64-v3, cpu: haswell}
  - {name: znver2, extends: x86-64-v3, cpu: znver2, l2_bytes: 524288}
  - {name: znver3, extends: znver2, cpu: znver3}
  - {name: alderlake, extends: x86-64-v3, cpu: alderlake, features: [avxvnni, gfni], l2_bytes: 1310720}

  - {name: skylake-avx512, extends: x86-64-v4, cpu: skylake-avx512}
  - {name: cascadelake, extends: x86-64-v4, cpu: cascadelake, features: [avx512vnni]}

  - name: icelake-server
    extends: cascadelake
    cpu: icelake-server
    features: [avx512vbmi, avx512vbmi2, avx512ifma, avx512bitalg, avx512vpopcntdq, gfni]
    l1_bytes: 49152
    l2_bytes: 1310720

  - name: znver4
    extends: icelake-server
    cpu: znver4
    features: [avx512bf16]
    l1_bytes: 32768
    l2_bytes: 1048576

  - name: sapphirerapids
    extends: icelake-server
    cpu: sapphirerapids
    features: [avx512bf16, avx512fp16, avxvnni, amx-int8, amx-bf16]
    l2_bytes: 2097152

  - name: armv8-a
    triple: aarch64-unknown-linux-gnu
    cpu: generic
    features: [neon]
    vector_bytes: 16
    vector_registers: 32
    converts_f16: true
    rounds_floats: true
    shuffles_by_lanes: true
    has_fma: true
    l1_bytes: 32768
    l2_bytes: 524288

  - name: neoverse-n1
    extends: armv8-a
    cpu: neoverse-n1
    features: [crc, lse, rdm, fullfp16, dotprod]
    l1_bytes: 65536
    l2_bytes: 1048576

  - {name: neoverse-v1, extends: neoverse-n1, cpu: neoverse-v1, features: [fp16fml, i8mm, bf16]}

  # A GPU's vector is one thread's widest access, and its registers are one thread's words.
  - name: sm_80
    triple: nvptx64-nvidia-cuda
    cpu: sm_80
    features: [ptx85]
    vector_bytes: 16
    vector_registers: 255
    converts_f16: true
    rounds_floats: true
    has_fma: true
    l1_bytes: 196608
    l2_bytes: 41943040
    shared_bytes: 166912

  - {name: sm_90a, extends: sm_80, cpu: sm_90a, l1_bytes: 262144, l2_bytes: 52428800, shared_bytes: 232448}

  - name: portable
    arch: x86_64
    members: [x86-64, x86-64-v3, alderlake, x86-64-v4, cascadelake, sapphirerapids]

  - name: portable
    arch: aarch64
    members: [armv8-a, neoverse-n1, neoverse-v1]
