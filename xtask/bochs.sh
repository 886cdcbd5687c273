#!/usr/bin/env bash
# Runs one program in a small Linux under Bochs, which has the AVX-512 and VNNI that QEMU 7.2 lacks.
# Usage: bochs.sh BINARY [ARGUMENT]...   An absolute path among the arguments is copied in.
# MODEL=corei7_skylake_x gives AVX-512 without VNNI. On Debian 12, it needs these packages:
#   bochs bochs-term bochsbios vgabios busybox-static cpio genisoimage isolinux syslinux-common
set -euo pipefail
binary=$(realpath "$1")
given=("${@:2}")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

apt-get download "$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ { print $2 }')"
dpkg-deb -x linux-image-*.deb kernel

mkdir -p root/bin root/proc iso/isolinux
cp /bin/busybox root/bin && cp "$binary" root/test
arguments=()
for argument in "${given[@]}"; do
  if [[ $argument == /* ]]; then cp -r --parents "$argument" root; fi
  arguments+=("'$argument'")
done
ldd "$binary" | grep -o '/[^ ]*' | xargs cp -L --parents -t root
cat > root/init <<END
#!/bin/busybox sh
busybox mount -t proc proc /proc
QCALIB_EMULATED=1 /test ${arguments[*]}; echo "exit \$?"
busybox sleep 1; busybox poweroff -f
END
chmod +x root/init
(cd root && find . | cpio -o -H newc) > iso/initrd

cp kernel/boot/vmlinuz-* iso/vmlinuz
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 iso/isolinux
# The kernel leaves AVX off under Bochs unless xsaves and xsavec are cleared.
echo 'default /vmlinuz initrd=/initrd console=ttyS0,115200 quiet mitigations=off' \
  'cryptomgr.notests clearcpuid=xsaves,xsavec,pku,fsrm' > iso/isolinux/isolinux.cfg
genisoimage -quiet -o boot.iso -b isolinux/isolinux.bin -c isolinux/boot.cat \
  -no-emul-boot -boot-load-size 4 -boot-info-table iso

cat > bochsrc <<END
megs: 1024
cpu: model=${MODEL:-corei7_icelake_u}, ips=100000000
clock: sync=none
display_library: term
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial.txt
speaker: enabled=0
sound: driver=dummy
log: bochs.log
panic: action=fatal
END
echo continue > debugger
TERM=xterm script -qc 'bochs -q -f bochsrc -rc debugger' /dev/null < /dev/null > output &
# Bochs stalls unless its screen is read. The read ends with an error when Bochs exits.
until screen=$(grep -aos '/dev/pts/[0-9]*' output); do sleep 1; done
cat "$screen" > /dev/null 2>&1 || true
cat serial.txt
grep -q "^exit 0" serial.txt
