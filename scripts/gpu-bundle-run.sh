#!/usr/bin/env bash
# make-gpu-bundle.sh copies this script into a bundle, as `run`. It installs nothing, and writes
# only to TMPDIR.
set -euo pipefail

bundle=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python=${PYTHON:-python3}
photos=()
[[ ! -d $bundle/photos ]] || photos=("$bundle/photos")

usage() {
  cat <<'TEXT'
usage: ./run JOB
  all                  the next four jobs; a failure in one does not stop the others
  selftest [OPTION...] compare the GPU's batches with the CPU's
  sanitize [TOOL...]   the same under compute-sanitizer (default: memcheck racecheck initcheck)
  bench [OPTION...]    measure feedline beside the other GPU loaders that are installed
  threads [OPTION...]  measure how feedline's speed grows with its CPU threads
  python [ARGUMENT...] the host's Python, with this feedline
PYTHON names the interpreter (default: python3).
TEXT
}

say() { printf '== %s\n' "$*" >&2; }

unpack() {
  local needed found
  needed=$(<"$bundle/python-version")
  found=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
  if [[ $found != "$needed" ]]; then
    echo "This bundle is for Python $needed, but $python is $found. Set PYTHON, or make the" \
      "bundle again with --python $found." >&2
    exit 2
  fi
  site=$(mktemp -d)
  trap 'rm -rf "$site"' EXIT
  # Packages that the host already has are skipped, since its frameworks depend on those versions.
  "$python" - "$site" "$bundle"/wheels/*.whl <<'PYTHON'
import importlib.metadata, os, sys, zipfile

for wheel in sys.argv[2:]:
    name = os.path.basename(wheel).partition("-")[0]
    if name == "feedline" or not any(importlib.metadata.distributions(name=name)):
        zipfile.ZipFile(wheel).extractall(sys.argv[1])
PYTHON
  export PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
}

selftest() { "$python" -m feedline selftest --device cuda "${photos[@]}" "$@"; }

run_suite() {
  PYTHONSAFEPATH=1 PYTHONPATH=$bundle:$PYTHONPATH \
    "$python" -m "benchmarks.suites.$1" "${photos[@]}" "${@:2}"
}

bench() { run_suite gpu "$@"; }
threads() { run_suite threads "$@"; }

sanitize() {
  local tool options sanitizer status=0
  sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer) || {
    echo "compute-sanitizer is not installed, so nothing ran under it." >&2
    return 1
  }
  (($#)) || set -- memcheck racecheck initcheck
  for tool; do
    say "Under $tool"
    # feedline checks the driver's results itself, and expects some errors as it looks for a kernel.
    options=(--tool "$tool" --error-exitcode 1 --print-limit 20 --report-api-errors no)
    [[ $tool != memcheck ]] || options+=(--track-stream-ordered-races all)
    # One copy brings many results back, together with the unwritten gaps that align them.
    [[ $tool != initcheck ]] || options+=(--check-api-memory-access no)
    # The frameworks' kernels are not under test, and load slowly under the sanitizer.
    "$sanitizer" "${options[@]}" "$python" -m feedline selftest --device cuda --no-frameworks ||
      status=1
  done
  return "$status"
}

# The sanitizer goes last, since its time is the hardest to predict.
all() {
  local job failed=()
  for job in selftest bench threads sanitize; do
    say "$job, at $SECONDS s"
    "$job" || failed+=("$job")
  done
  say "Finished at $SECONDS s. Failed: ${failed[*]:-none}"
  ((${#failed[@]} == 0))
}

job=${1:-help}
shift || true
case $job in
  all | selftest | sanitize | bench | threads)
    unpack
    "$job" "$@"
    ;;
  python)
    unpack
    "$python" "$@"
    ;;
  help | -h | --help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
