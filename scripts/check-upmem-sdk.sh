#!/usr/bin/env bash
# Checks the syntax of the DPU programs, and of the code that calls libdpu, against the headers of
# a real UPMEM SDK: an installed one or its source. It does not need UPMEM's compiler, and runs
# nothing.
set -euo pipefail
shopt -s nullglob

if (($# != 1)) || [[ ! -d $1 ]]; then
  echo "usage: ./run check-sdk PATH, where PATH is the folder of an UPMEM SDK" >&2
  exit 2
fi
sdk=$(realpath "$1")
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# For each header named, prints -isystem and the header's folder, one word per line.
include_flags() {
  local header found
  for header; do
    found=$(find -L "$sdk" -type f -path "*/$header" -print -quit)
    [[ -n $found ]] || { echo "$sdk has no $header" >&2 && return 1; }
    printf -- '-isystem\n%s\n' "$(dirname "$found")"
  done
}

flags=$(include_flags syslib/mram.h stdlib/stdint.h)
mapfile -t device <<<"$flags"
flags=$(include_flags dpu.h dpu_fifo.h)
mapfile -t host <<<"$flags"

# Supplies what the SDK expects of its own compiler: built-in functions, and a 64-bit long.
prelude=$(mktemp)
trap 'rm -f "$prelude"' EXIT
cat >"$prelude" <<'C'
unsigned __builtin_dpu_tid(void);
#define __builtin_dpu_ldma(...) (void)0
#define __builtin_dpu_sdma(...) (void)0
#define uint64_t narrow_uint64_t
#include <stdint.h>
#undef uint64_t
typedef unsigned long long uint64_t;
C
for source in src/executors/pim/dpu/{programs,validation}/*.c; do
  clang --target=riscv32 -fsyntax-only -ffreestanding -nostdinc -std=c11 -Wall -Wextra -Werror \
    -DNR_TASKLETS=16 -include "$prelude" -Isrc "${device[@]}" "$source"
  echo "ok $source"
done

source=src/executors/pim/host/hardware_rank.cc
g++ -fsyntax-only -std=c++20 -Wall -Wextra -Werror -DFEEDLINE_UPMEM -Iinclude -Isrc "${host[@]}" \
  "$source"
echo "ok $source"
