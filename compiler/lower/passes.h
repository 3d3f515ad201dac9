// The passes, in their order. Each returns a new function or its input, or null after diagnostics.
#pragma once

#include "lower/lower.h"

typedef const Function *Pass(Lowering *lowering, const Function *function);

// Tile IR.
Pass pass_raise;    // loop nests that are products become OP_GEMM
Pass pass_simplify; // shares and hoists loads, and drops stores that a product makes needless

// Distributed IR.
Pass pass_route; // gives each sparse product its plans, some of which are dense products
// Gives each product its intrinsic, and makes it fit: a and b get the entry's elements, and c is a
// whole OP_LOCAL of the entry's element that neither of them reads.
Pass pass_select;
Pass pass_distribute; // chooses register blocks, and says how each operand is held
Pass pass_prepack;    // moves what follows from packed buffers alone into a function that fills a block
Pass pass_fuse;       // puts in memory the tiles that cannot be computed where they are used
Pass pass_reorder;    // makes neighbours of the iterations of a `parallel` that pack the same tile

// Loop IR.
Pass pass_vectorize; // tiles to loops over vectors
Pass pass_version;   // bounds checks out of loops over lists
Pass pass_apply;     // the routines that decode and encode table types
Pass pass_legalize;  // math functions, and conversions that the target lacks
Pass pass_outline;   // `parallel` to tasks, and storage to frames

// A GPU's own, in gpu/. They take the place of `route`, `distribute`, `vectorize` and `version`.
Pass pass_gpu_route;      // gives each sparse product a sparse entry, or makes it a dense one
Pass pass_grid;           // statements outside any `parallel` into one of their own
Pass pass_gpu_distribute; // chooses warps, and puts each local in registers or in shared memory
Pass pass_threads;        // tiles to what one thread of a block does, with its barriers
Pass pass_access;         // vectors to aligned or single accesses, and the host's reads to fetches
