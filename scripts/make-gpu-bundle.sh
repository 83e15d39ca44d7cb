#!/usr/bin/env bash
# Makes a folder that runs `feedline selftest` and the GPU benchmark on a GPU host with no network
# and no development packages. The host needs the driver, that Python, and this glibc or a newer one.
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$checkout/build/bundle-tools

usage() {
  cat <<'TEXT'
usage: make-gpu-bundle.sh [--python VERSION|PATH] [--photos FOLDER] [--photo-mb N] [--output FOLDER]
  --python    the host's version, which micromamba installs here, or an interpreter of that version
              (default: 3.12)
  --photos    a folder of JPEGs, of which some are copied (default: synthetic images)
  --photo-mb  how many MB of them to copy (default: 4)
  --output    default: build/gpu-bundle
TEXT
}

say() { printf '== %s\n' "$*" >&2; }
refuse() { echo "make-gpu-bundle: $*" >&2 && exit 2; }

python=3.12 photos='' photo_mb=4 output=$checkout/build/gpu-bundle
while (($#)); do
  case $1 in
    --python) python=${2:-} ;;
    --photos) photos=${2:-} ;;
    --photo-mb) photo_mb=${2:-} ;;
    --output) output=${2:-} ;;
    -h | --help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
  esac
  [[ -n ${2:-} ]] || refuse "$1 needs a value"
  shift 2
done
[[ -z $photos || -d $photos ]] || refuse "--photos must be a folder, got $photos"
[[ $photo_mb =~ ^[1-9][0-9]*$ ]] || refuse "--photo-mb must be a positive integer, got $photo_mb"
if [[ -e $output && ! -f $output/python-version && -n $(ls -A "$output") ]]; then
  refuse "$output exists, and is not an earlier bundle; give another --output"
fi

# If $python is a version, installs it and sets $python to its interpreter.
find_python() {
  if [[ $python =~ ^3\.[0-9]+$ ]]; then
    local prefix=$work/python-$python
    if [[ ! -x $prefix/bin/python ]]; then
      command -v micromamba >/dev/null ||
        refuse "installing Python $python needs micromamba; or give --python an interpreter's path"
      say "Installing Python $python"
      micromamba create -y -q -p "$prefix" -c conda-forge "python=$python" >&2
    fi
    python=$prefix/bin/python
  fi
  command -v "$python" >/dev/null ||
    refuse "--python must be a version, such as 3.12, or an interpreter, got $python"
}

# The tools are kept at a fixed path between runs, so that a second build is incremental.
install_tools() {
  local venv=$work/venv-$version
  [[ -x $venv/bin/pip ]] || "$python" -m venv --clear "$venv"
  export PATH=$venv/bin:$PATH
  pip install -q 'pip>=25.1' >&2
  pip install -q --group "$checkout/pyproject.toml:build" \
    --group "$checkout/pyproject.toml:packaging" >&2
}

build_wheel() {
  say "Building feedline for Python $version (a few minutes the first time)"
  CCACHE_BASEDIR=$checkout CCACHE_NOHASHDIR=1 \
    pip wheel -q --no-deps --no-build-isolation -w "$stage/plain" "$checkout" \
    -Cbuild-dir="$checkout/build/bundle-$version" -Ccmake.define.FEEDLINE_CUDA=ON >&2
  local glibc
  glibc=$(getconf GNU_LIBC_VERSION)
  glibc=${glibc#glibc }
  # The driver's library must be the host's own.
  auditwheel repair --exclude libcuda.so.1 --plat "manylinux_${glibc/./_}_$(uname -m)" \
    -w "$bundle/wheels" "$stage"/plain/*.whl 2>"$stage/log" || { cat "$stage/log" >&2 && exit 1; }
  python -m zipfile -l "$bundle"/wheels/feedline-*.whl >"$stage/names"
  if grep -E 'feedline\.libs/lib(tiff|jbig)' "$stage/names" >&2; then
    echo "make-gpu-bundle: the wheel would hold GPL code" >&2 && exit 1
  fi
}

# Copies photos from evenly spaced positions in the folder, all into one class.
copy_photos() {
  local files total step number
  mapfile -d '' files < <(find -L "$photos" -type f -iregex '.*\.jpe?g' -print0 | sort -z)
  ((${#files[@]})) || refuse "$photos has no JPEGs"
  total=$(printf '%s\0' "${files[@]}" | du -bcL --files0-from=- | tail -n 1 | cut -f 1)
  step=$((total / (photo_mb * 1000000) + 1))
  mkdir -p "$bundle/photos/all"
  for ((number = 0; number < ${#files[@]}; number += step)); do
    cp "${files[number]}" "$bundle/photos/all/$number.jpg"
  done
}

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
bundle=$stage/bundle
mkdir -p "$work" "$bundle"
[[ -z $photos ]] || copy_photos

find_python
version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
install_tools
build_wheel
say "Fetching its dependencies"
pip download -q --only-binary=:all: -d "$bundle/wheels" "$bundle"/wheels/feedline-*.whl >&2

echo "$version" >"$bundle/python-version"
install "$checkout/scripts/gpu-bundle-run.sh" "$bundle/run"
cp "$checkout/LICENSE" "$bundle"
(cd "$checkout" && cp --parents benchmarks/*.py benchmarks/*/*.py "$bundle")
rm -rf "$output"
mkdir -p "$(dirname "$output")"
mv "$bundle" "$output"
say "Made $output ($(du -sh --si "$output" | cut -f 1)). Copy it to the host, and there try: ./run help"
