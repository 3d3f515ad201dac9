#pragma once

// Runs the linear layer and the 4-bit product, whose weights are packed. Null, or what went wrong.
const char *packed_kernels_check(void);
