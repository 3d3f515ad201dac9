# Processor features, under LLVM's names. `implies` holds all that any supported LLVM turns on with a
# feature, because code may use those too. An object checks every probe of every feature of its target.
features:
  # x86-64: scalar instructions.
  - {name: cmov, arch: x86_64, probes: [{source: edx, leaf: 1, bit: 15}]}
  - {name: cx8, arch: x86_64, probes: [{source: edx, leaf: 1, bit: 8}]}
  - {name: fxsr, arch: x86_64, probes: [{source: edx, leaf: 1, bit: 24}]}
  - {name: cx16, arch: x86_64, implies: [cx8], probes: [{source: ecx, leaf: 1, bit: 13}]}
  - {name: crc32, arch: x86_64, probes: [{source: ecx, leaf: 1, bit: 20}]}
  - {name: movbe, arch: x86_64, probes: [{source: ecx, leaf: 1, bit: 22}]}
  - {name: popcnt, arch: x86_64, probes: [{source: ecx, leaf: 1, bit: 23}]}
  - {name: xsave, arch: x86_64, probes: [{source: ecx, leaf: 1, bit: 26}]}
  - {name: bmi, arch: x86_64, probes: [{source: ebx, leaf: 7, bit: 3}]}
  - {name: bmi2, arch: x86_64, probes: [{source: ebx, leaf: 7, bit: 8}]}
  - {name: adx, arch: x86_64, probes: [{source: ebx, leaf: 7, bit: 19}]}
  - {name: sahf, arch: x86_64, probes: [{source: ecx, leaf: 0x80000001, bit: 0}]}
  - {name: lzcnt, arch: x86_64, probes: [{source: ecx, leaf: 0x80000001, bit: 5}]}
  - {name: prfchw, arch: x86_64, probes: [{source: ecx, leaf: 0x80000001, bit: 8}]}

  # Vectors of up to 128 bits.
  - {name: mmx, arch: x86_64, probes: [{source: edx, leaf: 1, bit: 23}]}
  - {name: sse, arch: x86_64, probes: [{source: edx, leaf: 1, bit: 25}]}
  - {name: sse2, arch: x86_64, implies: [sse], probes: [{source: edx, leaf: 1, bit: 26}]}
  - {name: sse3, arch: x86_64, implies: [sse2], probes: [{source: ecx, leaf: 1, bit: 0}]}
  - {name: ssse3, arch: x86_64, implies: [sse3], probes: [{source: ecx, leaf: 1, bit: 9}]}
  - {name: sse4.1, arch: x86_64, implies: [ssse3], probes: [{source: ecx, leaf: 1, bit: 19}]}
  - {name: sse4.2, arch: x86_64, implies: [sse4.1], probes: [{source: ecx, leaf: 1, bit: 20}]}
  - {name: sse4a, arch: x86_64, implies: [sse3], probes: [{source: ecx, leaf: 0x80000001, bit: 6}]}
  - {name: pclmul, arch: x86_64, implies: [sse2], probes: [{source: ecx, leaf: 1, bit: 1}]}
  - {name: aes, arch: x86_64, implies: [sse2], probes: [{source: ecx, leaf: 1, bit: 25}]}
  - {name: sha, arch: x86_64, implies: [sse2], probes: [{source: ebx, leaf: 7, bit: 29}]}
  - {name: gfni, arch: x86_64, implies: [sse2], probes: [{source: ecx, leaf: 7, bit: 8}]}

  # 256 bits. The operating system must have turned XSAVE on, and must save both halves of the registers.
  - name: avx
    arch: x86_64
    implies: [sse4.2]
    probes:
      - {source: ecx, leaf: 1, bit: 28}
      - {source: ecx, leaf: 1, bit: 27}
      - {source: xcr0, bit: 1}
      - {source: xcr0, bit: 2}
  - {name: f16c, arch: x86_64, implies: [avx], probes: [{source: ecx, leaf: 1, bit: 29}]}
  - {name: fma, arch: x86_64, implies: [avx], probes: [{source: ecx, leaf: 1, bit: 12}]}
  - {name: fma4, arch: x86_64, implies: [avx, sse4a], probes: [{source: ecx, leaf: 0x80000001, bit: 16}]}
  - {name: xop, arch: x86_64, implies: [fma4], probes: [{source: ecx, leaf: 0x80000001, bit: 11}]}
  - {name: avx2, arch: x86_64, implies: [avx], probes: [{source: ebx, leaf: 7, bit: 5}]}
  - {name: vaes, arch: x86_64, implies: [aes, avx2], probes: [{source: ecx, leaf: 7, bit: 9}]}
  - {name: vpclmulqdq, arch: x86_64, implies: [avx, pclmul], probes: [{source: ecx, leaf: 7, bit: 10}]}
  - {name: avxvnni, arch: x86_64, implies: [avx2], probes: [{source: eax, leaf: 7, subleaf: 1, bit: 4}]}
  - {name: avxifma, arch: x86_64, implies: [avx2], probes: [{source: eax, leaf: 7, subleaf: 1, bit: 23}]}
  - {name: avxvnniint8, arch: x86_64, implies: [avx2], probes: [{source: edx, leaf: 7, subleaf: 1, bit: 4}]}
  - {name: avxneconvert, arch: x86_64, implies: [avx2], probes: [{source: edx, leaf: 7, subleaf: 1, bit: 5}]}
  - {name: avxvnniint16, arch: x86_64, implies: [avx2], probes: [{source: edx, leaf: 7, subleaf: 1, bit: 10}]}

  # 512 bits, with the masks and the upper registers saved. `evex512` is only LLVM's switch for the full width.
  - {name: evex512, arch: x86_64, probes: []}
  - name: avx512f
    arch: x86_64
    implies: [avx2, f16c, fma, evex512]
    probes:
      - {source: ebx, leaf: 7, bit: 16}
      - {source: xcr0, bit: 5}
      - {source: xcr0, bit: 6}
      - {source: xcr0, bit: 7}
  - {name: avx512dq, arch: x86_64, implies: [avx512f], probes: [{source: ebx, leaf: 7, bit: 17}]}
  - {name: avx512ifma, arch: x86_64, implies: [avx512f], probes: [{source: ebx, leaf: 7, bit: 21}]}
  - {name: avx512cd, arch: x86_64, implies: [avx512f], probes: [{source: ebx, leaf: 7, bit: 28}]}
  - {name: avx512bw, arch: x86_64, implies: [avx512f], probes: [{source: ebx, leaf: 7, bit: 30}]}
  - {name: avx512vl, arch: x86_64, implies: [avx512f], probes: [{source: ebx, leaf: 7, bit: 31}]}
  - {name: avx512vbmi, arch: x86_64, implies: [avx512bw], probes: [{source: ecx, leaf: 7, bit: 1}]}
  - {name: avx512vbmi2, arch: x86_64, implies: [avx512bw], probes: [{source: ecx, leaf: 7, bit: 6}]}
  - {name: avx512vnni, arch: x86_64, implies: [avx512f], probes: [{source: ecx, leaf: 7, bit: 11}]}
  - {name: avx512bitalg, arch: x86_64, implies: [avx512bw], probes: [{source: ecx, leaf: 7, bit: 12}]}
  - {name: avx512vpopcntdq, arch: x86_64, implies: [avx512f], probes: [{source: ecx, leaf: 7, bit: 14}]}
  - {name: avx512vp2intersect, arch: x86_64, implies: [avx512f], probes: [{source: edx, leaf: 7, bit: 8}]}
  - {name: avx512fp16, arch: x86_64, implies: [avx512bw, avx512dq, avx512vl], probes: [{source: edx, leaf: 7, bit: 23}]}
  - {name: avx512bf16, arch: x86_64, implies: [avx512bw], probes: [{source: eax, leaf: 7, subleaf: 1, bit: 5}]}

  # Tiles. Linux saves them only for a process that has asked.
  - name: amx-tile
    arch: x86_64
    probes:
      - {source: edx, leaf: 7, bit: 24}
      - {source: xcr0, bit: 17}
      - {source: xcr0, bit: 18}
      - {source: permission, bit: 18}
  - {name: amx-bf16, arch: x86_64, implies: [amx-tile], probes: [{source: edx, leaf: 7, bit: 22}]}
  - {name: amx-int8, arch: x86_64, implies: [amx-tile], probes: [{source: edx, leaf: 7, bit: 25}]}
  - {name: amx-fp16, arch: x86_64, implies: [amx-tile], probes: [{source: eax, leaf: 7, subleaf: 1, bit: 21}]}
  - {name: amx-complex, arch: x86_64, implies: [amx-tile], probes: [{source: edx, leaf: 7, subleaf: 1, bit: 8}]}

  # AArch64: scalar instructions.
  - {name: fp-armv8, arch: aarch64, probes: [{source: hwcap, bit: 0}]}
  - {name: crc, arch: aarch64, extension: crc, probes: [{source: hwcap, bit: 7}]}
  - {name: lse, arch: aarch64, extension: lse, probes: [{source: hwcap, bit: 8}]}
  - {name: jsconv, arch: aarch64, implies: [fp-armv8], probes: [{source: hwcap, bit: 13}]}
  - {name: rcpc, arch: aarch64, extension: rcpc, probes: [{source: hwcap, bit: 15}]}
  - {name: fptoint, arch: aarch64, implies: [fp-armv8], probes: [{source: hwcap2, bit: 8}]}

  # NEON.
  - {name: neon, arch: aarch64, implies: [fp-armv8], probes: [{source: hwcap, bit: 1}]}
  - {name: aes, arch: aarch64, extension: aes, implies: [neon],
     probes: [{source: hwcap, bit: 3}, {source: hwcap, bit: 4}]}
  - {name: sha2, arch: aarch64, extension: sha2, implies: [neon],
     probes: [{source: hwcap, bit: 5}, {source: hwcap, bit: 6}]}
  - {name: sha3, arch: aarch64, extension: sha3, implies: [sha2],
     probes: [{source: hwcap, bit: 17}, {source: hwcap, bit: 21}]}
  - {name: sm4, arch: aarch64, extension: sm4, implies: [neon],
     probes: [{source: hwcap, bit: 18}, {source: hwcap, bit: 19}]}
  - {name: fullfp16, arch: aarch64, extension: fp16, implies: [fp-armv8],
     probes: [{source: hwcap, bit: 9}, {source: hwcap, bit: 10}]}
  - {name: rdm, arch: aarch64, extension: rdma, implies: [neon], probes: [{source: hwcap, bit: 12}]}
  - {name: complxnum, arch: aarch64, implies: [neon], probes: [{source: hwcap, bit: 14}]}
  - {name: dotprod, arch: aarch64, extension: dotprod, implies: [neon], probes: [{source: hwcap, bit: 20}]}
  - {name: fp16fml, arch: aarch64, extension: fp16fml, implies: [fullfp16, neon],
     probes: [{source: hwcap, bit: 23}]}
  - {name: i8mm, arch: aarch64, extension: i8mm, implies: [neon], probes: [{source: hwcap2, bit: 13}]}
  - {name: bf16, arch: aarch64, extension: bf16, implies: [neon], probes: [{source: hwcap2, bit: 14}]}

  # Scalable vectors and matrices.
  - {name: sve, arch: aarch64, extension: sve, implies: [fullfp16], probes: [{source: hwcap, bit: 22}]}
  - {name: sve2, arch: aarch64, extension: sve2, implies: [sve], probes: [{source: hwcap2, bit: 1}]}
  - {name: f32mm, arch: aarch64, extension: f32mm, implies: [sve], probes: [{source: hwcap2, bit: 10}]}
  - {name: f64mm, arch: aarch64, extension: f64mm, implies: [sve], probes: [{source: hwcap2, bit: 11}]}
  - {name: sve2p1, arch: aarch64, extension: sve2p1, implies: [sve2], probes: [{source: hwcap2, bit: 36}]}
  - {name: sme, arch: aarch64, extension: sme, implies: [bf16, fullfp16], probes: [{source: hwcap2, bit: 23}]}
  - {name: sme-i16i64, arch: aarch64, extension: sme-i16i64, implies: [sme],
     probes: [{source: hwcap2, bit: 24}]}
  - {name: sme-f64f64, arch: aarch64, extension: sme-f64f64, implies: [sme],
     probes: [{source: hwcap2, bit: 25}]}
  - {name: sme2, arch: aarch64, extension: sme2, implies: [sme], probes: [{source: hwcap2, bit: 37}]}

  # The version of PTX that is written. The driver refuses one that it does not know, so there is no probe.
  - {name: ptx85, arch: nvptx64, probes: []}
