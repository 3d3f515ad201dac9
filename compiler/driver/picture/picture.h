// The picture of a kernel: a figure for each tile that has a distribution.
#pragma once

#include "driver/picture/canvas.h"
#include "ir/target.h"

// `kernel` is distributed IR. It is drawn below all that the canvas has.
void picture_add_kernel(Canvas *canvas, const Function *kernel, const Target *target);
