// The most f32 arithmetic that this processor can do: independent multiply-adds on its widest registers.
#pragma once

#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 16 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, CHAINS = 24 };
#else
enum { LANES = 4, CHAINS = 12 };
#endif
typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));

// One measurement, of a few milliseconds.
double peak_operations_per_second(int threads);
