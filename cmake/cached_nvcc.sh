#!/usr/bin/env bash
# cached_nvcc.sh NVCC ARGUMENT...: runs `nvcc -fatbin` through ccache.
#
# ccache only caches commands with -c. So it is given -c in place of -fatbin, and on a miss it runs
# the compiler through this script again, which restores the option.
set -euo pipefail

replace_and_run() {
  local old=$1 new=$2 word command=()
  for word in "${@:3}"; do
    [[ $word != "$old" ]] || word=$new
    command+=("$word")
  done
  exec "${command[@]}"
}

if [[ -n ${FEEDLINE_IS_CACHE_MISS:-} ]]; then
  replace_and_run -c -fatbin "$@"
fi
# The extra file keeps these results apart from those of a real `nvcc -c`. Depend mode hashes the
# headers themselves; preprocessed text would show the code of only one GPU architecture.
export FEEDLINE_IS_CACHE_MISS=1 CCACHE_PREFIX=$0 CCACHE_EXTRAFILES=$0 CCACHE_DEPEND=1
replace_and_run -fatbin -c ccache "$@"
