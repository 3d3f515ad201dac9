// The runtime of kernels made by tilec.
#ifndef TILE_H
#define TILE_H

typedef enum tile_status {
  TILE_OK = 0,
  TILE_ERR_ARGUMENT = 1,
  TILE_ERR_CPU = 2,
  TILE_ERR_MEMORY = 3,
  TILE_ERR_REQUIRE = 4,
  TILE_ERR_UNSUPPORTED = 5
} tile_status;

const char *tile_last_error(void);
tile_status tile_set_threads(int count);

#endif
