#!/usr/bin/env bash
# usage: run-with-avx512.sh PROGRAM [ARGUMENT...]
#
# Runs a program on an Ice Lake processor that Bochs emulates, and exits with its status. This tests
# the AVX-512 kernels on a machine that lacks them. It says nothing about their speed.
#
# The emulated machine has no network and no disk. It gets the program, the libraries that the
# program links, and the FEEDLINE_ variables. Bochs is used because QEMU does not emulate AVX-512.
set -euo pipefail

program=$(realpath "$1")
kernels=${XDG_CACHE_HOME:-$HOME/.cache}/feedline-checks/linux
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Installing Debian's kernel package would change how this machine boots, so it is only unpacked.
fetch_kernel() (
  cd "$work"
  apt-get download -qq "$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends:/ {print $2}')"
  dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x --wildcards './boot/vmlinuz-*'
  mkdir -p "$kernels"
  mv boot/vmlinuz-* "$kernels/vmlinuz"
)

make_root() {
  local root=$work/root
  mkdir -p "$root"/{bin,dev,proc,tmp}
  cp "$(command -v busybox)" "$root/bin/"
  strip -o "$root/program" "$program"
  ldd "$program" | grep -o '/[^ ]*' | xargs cp -L --parents -t "$root"
  {
    echo '#!/bin/busybox sh'
    echo 'busybox mount -t proc proc /proc; busybox mount -t devtmpfs dev /dev'
    export -p | sed -n 's/^declare -x FEEDLINE_/export FEEDLINE_/p'
    # Lazy binding would crash, since it uses the compact form of XSAVE, which Bochs 2.7 gets wrong.
    echo "HOME=/tmp LD_BIND_NOW=1 /program ${*@Q}"
    # shellcheck disable=SC2016 # the emulated machine expands it
    echo 'echo "exit status $?"; busybox sleep 1; busybox poweroff -f'
  } >"$root/init"
  chmod +x "$root/init"
  (cd "$root" && find . | cpio --quiet -o -H newc)
}

make_disc() {
  local disc=$work/disc
  mkdir "$disc"
  cp "$kernels/vmlinuz" /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$disc"
  make_root "$@" >"$disc/initrd"
  # Linux must not use the compact form of XSAVE either.
  echo "default vmlinuz initrd=initrd console=ttyS0,115200 quiet mitigations=off" \
    "cryptomgr.notests clearcpuid=xsaves,xsavec,pku,fsrm panic=-1 reboot=t" >"$disc/isolinux.cfg"
  xorriso -as mkisofs -quiet -o "$work/disc.iso" -b isolinux.bin -no-emul-boot -boot-load-size 4 \
    -boot-info-table "$disc" 2>/dev/null
}

[[ -e $kernels/vmlinuz ]] || fetch_kernel
make_disc "${@:2}"
cat >"$work/bochsrc" <<TEXT
megs: 1536
cpu: model=corei7_icelake_u, ips=1000000000, reset_on_triple_fault=0
ata0-master: type=cdrom, path=$work/disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=$work/output
display_library: term
sound: driver=dummy
speaker: enabled=0
log: $work/log
panic: action=fatal
TEXT
# Debian's Bochs starts in its debugger.
printf 'continue\nquit\n' >"$work/commands"
touch "$work/output"
TERM=vt100 bochs -q -f "$work/bochsrc" -rc "$work/commands" </dev/null >"$work/screen" 2>&1 &
bochs=$!
# On any other signal, Bochs would only return to its debugger.
trap 'kill -KILL "$bochs"; exit 1' INT TERM
tail --pid "$bochs" -n +1 -f "$work/output" &
wait $!
grep -aq '^exit status 0' "$work/output" || { tail -n 5 "$work/log" >&2 && exit 1; }
