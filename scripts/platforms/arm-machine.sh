# shellcheck shell=bash disable=SC2154
# Sourced after cross.sh. Gives an emulated Arm machine with 64 KiB pages and Debian's compilers and Python.
#
# QEMU's emulation of a single program will not do: it has the host's pages and /proc, and no perf events.

debian_packages arm
machine=$tools/arm

build_root() (
  set -e
  rm -rf "$machine/root"
  mkdir -p "$machine"
  mmdebstrap --quiet --variant=extract --architectures=arm64 --include="$(listed arm-root.txt | xargs)" bookworm "$machine/root"
  cd "$machine/root"
  ln -s gcc usr/bin/cc
  ln -s g++ usr/bin/c++
  ln -s mawk usr/bin/awk
  mkdir -p dev proc sys tmp
  echo root:x:0:0::/tmp:/bin/sh >etc/passwd
  echo 127.0.0.1 localhost >etc/hosts
  touch built
)
[ "$machine/root/built" -nt scripts/requirements/arm-root.txt ] || build_root

build_kernel() (
  set -e
  rm -rf "$machine/linux"
  mkdir "$machine/linux"
  tar --extract --file /usr/src/linux-source-6.1.tar.xz --directory "$machine/linux" --strip-components 1
  export ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-
  make --silent --directory "$machine/linux" tinyconfig >/dev/null
  cat scripts/platforms/arm.config >>"$machine/linux/.config"
  make --silent --directory "$machine/linux" olddefconfig 2>/dev/null
  make --silent --directory "$machine/linux" --jobs "$(nproc)" Image
  mv "$machine/linux/arch/arm64/boot/Image" "$machine"
  rm -r "$machine/linux"
)
[ "$machine/Image" -nt scripts/platforms/arm.config ] || build_kernel

# on_arm: runs the commands on standard input there, in an empty folder. This checkout has its usual path.
on_arm() {
  mkdir -p "$machine/root$PWD"
  rm -f "$machine/root/passed"
  cat >"$machine/root/commands"
  cat >"$machine/root/init" <<END
#!/bin/sh
export PATH=/usr/bin:/bin:/usr/sbin:/sbin HOME=/tmp LANG=C.UTF-8 CI=true
mount -t proc none /proc && mount -t sysfs none /sys && mount -t ext4 /dev/vda /tmp && chmod 1777 /tmp
mkdir /dev/shm /dev/pts && mount -t tmpfs none /dev/shm && mount -t devpts none /dev/pts
ln -s /proc/self/fd /dev/fd && ln -s fd/0 /dev/stdin && ln -s fd/1 /dev/stdout && ln -s fd/2 /dev/stderr
ip link set lo up
mount -t 9p -o cache=loose,msize=512000 checkout '$PWD'
cd /tmp && bash -euo pipefail /commands && touch /passed
sync; echo o >/proc/sysrq-trigger; sleep 10
END
  chmod +x "$machine/root/init"
  rm -f "$machine/disk"
  mkfs.ext4 -q -b 4096 -O ^has_journal "$machine/disk" 8G >/dev/null
  qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on,sve=off -smp 2 -m 8G -nographic -nic none -no-reboot \
    -kernel "$machine/Image" -drive "id=disk,file=$machine/disk,if=none,format=raw,cache=unsafe" -device virtio-blk-device,drive=disk \
    -append 'quiet panic=-1 init=/init rw root=root rootfstype=9p rootflags=cache=loose,msize=512000' \
    -fsdev "local,id=root,path=$machine/root,security_model=none" -device virtio-9p-device,fsdev=root,mount_tag=root \
    -fsdev "local,id=checkout,path=$PWD,security_model=none" -device virtio-9p-device,fsdev=checkout,mount_tag=checkout </dev/null
  [ -e "$machine/root/passed" ]
}
