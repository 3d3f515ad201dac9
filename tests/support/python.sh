# shellcheck shell=bash
# Makes `python3` one that has NumPy, or skips the test. The system's often has it when the first on the PATH
# does not.
require_numpy() {
  local python
  for python in /usr/bin/python3 "$(command -v python3)"; do
    "$python" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("numpy"))' 2>/dev/null || continue
    export PYTHON=$python PYTHONDONTWRITEBYTECODE=1 OPENBLAS_NUM_THREADS=1
    # shellcheck disable=SC2317 # the test calls it
    python3() { "$PYTHON" "$@"; }
    export -f python3
    return
  done
  skip 'no python3 has NumPy'
}
