# tile_add_library(NAME [STATIC | SHARED] [EXCLUDE_FROM_ALL] FILE...
#                  [TARGETS TARGET...] [DEFINES NAME=VALUE...] [TABLES FILE...] [IMPORT_DIRECTORIES DIR...]
#                  [TUNING FILE...] [PREFIX P] [OPTIONS FLAG...])
#
# Makes an ordinary library target of the kernels in .tile files. What links it can include STEM.h for each
# STEM.tile, and gets the runtime. Any other FILE, such as a datatype's C functions, is built as usual.

# Appends FLAG and the absolute form of each path to the list that is called `list`.
function(_tile_append_paths list flag)
  foreach(path IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH path NORMALIZE)
    list(APPEND ${list} ${flag} "${path}")
  endforeach()
  set(${list} "${${list}}" PARENT_SCOPE)
endfunction()

# Sets `flags` from the caller's arg_* variables.
function(_tile_make_flags)
  set(flags "$<$<CONFIG:Debug,RelWithDebInfo>:-g>")
  if(arg_TARGETS)
    list(JOIN arg_TARGETS "," targets)
    list(APPEND flags --target "${targets}")
  endif()
  if(DEFINED arg_PREFIX)
    list(APPEND flags --prefix "${arg_PREFIX}")
  endif()
  list(TRANSFORM arg_DEFINES PREPEND -D)
  _tile_append_paths(flags -I ${arg_IMPORT_DIRECTORIES})
  _tile_append_paths(flags --table ${arg_TABLES})
  _tile_append_paths(flags --tuning ${arg_TUNING})
  set(flags ${flags} ${arg_DEFINES} ${arg_OPTIONS} PARENT_SCOPE)
endfunction()

# Imports come from the depfile. Tables and records are also named here, since a rule may generate them.
function(_tile_add_source name source directory)
  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  cmake_path(GET source STEM LAST_ONLY stem)
  set(output "${directory}/${stem}")
  get_target_property(headers ${name} PUBLIC_HEADER)
  if("${output}.h" IN_LIST headers)
    message(FATAL_ERROR "tile_add_library(${name}): two files are called ${stem}.tile, and each would write ${stem}.h")
  endif()

  set(inputs "${source}")
  _tile_append_paths(inputs "" ${arg_TABLES} ${arg_TUNING})
  add_custom_command(
    OUTPUT "${output}.o" "${output}.h"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${directory}"
    COMMAND Tile::tilec "${source}" ${flags} -o "${output}.o" --header "${output}.h" -MF "${output}.d"
    COMMAND "${CMAKE_COMMAND}" "-DDEPFILE=${output}.d" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/TileDepfile.cmake"
    DEPENDS Tile::tilec ${inputs}
    DEPFILE "${output}.d"
    COMMENT "Compiling the kernels of ${stem}.tile"
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${name} PRIVATE "${source}" "${output}.o" "${output}.h")
  set_property(TARGET ${name} APPEND PROPERTY PUBLIC_HEADER "${output}.h")
endfunction()

# Objects alone do not tell CMake which linker to use. A source that is all but empty does, and unlike
# LINKER_LANGUAGE it gives way to C++ that is added later.
function(_tile_add_language name)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${name}.kernels/language.c")
  if(NOT CMAKE_C_COMPILER_LOADED)
    string(APPEND source "pp")
  endif()
  file(CONFIGURE OUTPUT "${source}" CONTENT "typedef int tile_language;\n")
  target_sources(${name} PRIVATE "${source}")
endfunction()

# A shared library takes in the whole runtime and exports it. If its users linked the archive too, they could
# get a second pool of threads and a tile_last_error() that never hears of a failure.
function(_tile_link_runtime name)
  set(runtime Tile::runtime)
  if(arg_TARGETS MATCHES "^sm_")
    set(runtime Tile::cuda)
  endif()
  get_target_property(type ${name} TYPE)
  # Properties leave the user free to call target_link_libraries with keywords or without.
  if(type STREQUAL "STATIC_LIBRARY")
    set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES ${runtime})
    set_property(TARGET ${name} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${runtime})
  else()
    set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES -Wl,--whole-archive ${runtime} -Wl,--no-whole-archive)
    # Read now, since a directory that links this library may never have heard of the runtime's target.
    get_target_property(includes ${runtime} INTERFACE_INCLUDE_DIRECTORIES)
    target_include_directories(${name} SYSTEM INTERFACE "$<BUILD_INTERFACE:${includes}>")
  endif()
endfunction()

function(tile_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;SHARED;EXCLUDE_FROM_ALL" "PREFIX"
    "TARGETS;DEFINES;TABLES;IMPORT_DIRECTORIES;TUNING;OPTIONS")
  set(sources ${arg_UNPARSED_ARGUMENTS})
  set(others ${arg_UNPARSED_ARGUMENTS})
  list(FILTER sources INCLUDE REGEX "\\.tile$")
  list(FILTER others EXCLUDE REGEX "\\.tile$")
  if(NOT sources)
    message(FATAL_ERROR "tile_add_library(${name}) needs a .tile file, before any option that takes values")
  elseif(arg_STATIC AND arg_SHARED)
    message(FATAL_ERROR "tile_add_library(${name}) takes STATIC or SHARED, not both")
  elseif(NOT CMAKE_C_COMPILER_LOADED AND NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "tile_add_library(${name}) needs a project with the language C or CXX")
  endif()

  set(kind "")
  foreach(word STATIC SHARED EXCLUDE_FROM_ALL)
    if(arg_${word})
      list(APPEND kind ${word})
    endif()
  endforeach()
  add_library(${name} ${kind} ${others})

  set(directory "${CMAKE_CURRENT_BINARY_DIR}/${name}.kernels")
  get_property(has_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(has_configurations)
    string(APPEND directory "/$<CONFIG>")
  endif()
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${directory}>")

  _tile_make_flags()
  foreach(source IN LISTS sources)
    _tile_add_source(${name} "${source}" "${directory}")
  endforeach()
  _tile_add_language(${name})
  _tile_link_runtime(${name})
endfunction()
