# find_package(Tile). It defines tile_add_library() and these targets:
#
#   Tile::tilec     the compiler
#   Tile::runtime   libtile.a and tile.h
#   Tile::sparse    libtile_sparse.a and tile_sparse.h
#   Tile::cuda      libtile_cuda.a and tile_cuda.h, the runtime of kernels for a GPU
#
# Everything is found from where this file lies, so the installation can be moved.

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(Tile_FOUND FALSE)
  set(Tile_NOT_FOUND_MESSAGE "Tile needs CMake 3.20 or later, which reads depfiles with every generator")
  return()
endif()
cmake_policy(VERSION 3.20...3.31)

# System libraries are given as flags, since a bare `m` could be the name of a target.
function(_tile_import_library name file)
  add_library(Tile::${name} STATIC IMPORTED)
  set_target_properties(Tile::${name} PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/${file}"
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

function(_tile_import_targets)
  # The real path matters where /lib is a link to /usr/lib.
  file(REAL_PATH "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" here)
  get_filename_component(prefix "${here}/../../.." ABSOLUTE)

  add_executable(Tile::tilec IMPORTED)
  set_target_properties(Tile::tilec PROPERTIES IMPORTED_LOCATION "${prefix}/bin/tilec")
  _tile_import_library(runtime libtile.a -lpthread -lm)
  _tile_import_library(sparse libtile_sparse.a Tile::runtime)
  _tile_import_library(cuda libtile_cuda.a -ldl -lpthread -lm)
endfunction()

if(NOT TARGET Tile::tilec)
  _tile_import_targets()
endif()

foreach(_tile_component IN LISTS Tile_FIND_COMPONENTS)
  set(Tile_${_tile_component}_FOUND FALSE)
  if(TARGET Tile::${_tile_component})
    set(Tile_${_tile_component}_FOUND TRUE)
  elseif(Tile_FIND_REQUIRED_${_tile_component})
    set(Tile_FOUND FALSE)
    set(Tile_NOT_FOUND_MESSAGE "This installation of Tile has no component '${_tile_component}'")
  endif()
endforeach()
unset(_tile_component)

include("${CMAKE_CURRENT_LIST_DIR}/TileAddLibrary.cmake")
