# shellcheck shell=bash
# For tests of the installed product.

# ARGUMENT...: the project's make, on what is already built. `-o all` keeps it from building with other flags.
project_make() {
  env -u MAKEFLAGS -u MAKELEVEL make -C "$ROOT" -o all BUILD="$(realpath --relative-to="$ROOT" "$BUILD")" "$@"
}
