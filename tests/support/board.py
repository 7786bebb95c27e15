"""An arm64 board: Debian's kernel in QEMU, with busybox and nothing else but the files given."""
import shutil
import tarfile

from support.tools import ROOT, run

INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /run /tmp /out
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t tracefs tracefs /sys/kernel/tracing
insmod /virtio_mmio.ko && insmod /virtio_blk.ko
cd /out
PATH=/bin:/opt sh /script >log 2>&1
tar cf /dev/vda . && sync
poweroff -f
"""


class Board:
    """`root` is its file system, to be filled before it boots."""

    def __init__(self, folder):
        self.folder, self.root = folder, folder / "root"
        packages = folder / run(ROOT / "scripts/unpack-packages", "--alone", "arm64",
                                "linux-image-arm64", "busybox-static", timeout=900).out.strip()
        self.kernel = next(packages.glob("boot/vmlinuz-*"))
        self.add(packages / "bin/busybox", "bin/busybox")
        for module in ("virtio_mmio.ko", "virtio_blk.ko"):
            self.add(next(packages.glob(f"lib/modules/*/kernel/drivers/*/{module}")), module)
        (self.root / "init").write_text(INIT)
        (self.root / "init").chmod(0o755)

    def add(self, file, path):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, self.root / path)

    def boot(self, script):
        """Runs the script, and returns a copy of the folder that it ran in."""
        (self.root / "script").write_text(script)
        run("sh", "-c", "find . | cpio --quiet -o -H newc >../initrd", cwd=self.root)
        disk, out = self.folder / "disk", self.folder / "out"
        with open(disk, "wb") as file:
            file.truncate(256 << 20)
        console = run(
            "qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a57", "-smp", 2, "-m", 1024,
            "-accel", "tcg,thread=single", "-nodefaults", "-display", "none", "-no-reboot",
            "-nic", "none", "-serial", "stdio", "-kernel", self.kernel,
            "-initrd", self.folder / "initrd",
            "-append", "console=ttyAMA0 quiet panic=-1 mitigations=off cryptomgr.notests",
            "-drive", f"if=none,id=out,format=raw,file={disk}",
            "-device", "virtio-blk-device,drive=out", timeout=900).out
        with tarfile.open(disk) as archive:
            archive.extractall(out)
        assert (out / "log").exists(), console
        return out
