"""An emulated machine. It sees this machine's files, writes to none of them, and has no network."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from koordctl import cache
from koordctl.sandbox import debian

ROOT = Path(__file__).resolve().parents[2]
PYTEST = f"CI=true {shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider"
SYSTEMD = Path("/lib/systemd/systemd")
PACKAGES = ("busybox-static", "kmod", "linux-image-amd64", "qemu-system-x86", "qemu-system-common", "seabios")
BOOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay")
DISK_PACKAGES = ("dmsetup", "e2fsprogs")
DISK_BYTES = 2**32  # They are sparse.
MARK = "koordinator_test_machine"  # On its kernel's command line.
CGROUP_MOUNTS = {
    1: """mount -t tmpfs tmpfs /new/sys/fs/cgroup
        for each in blkio cpu cpuacct cpuset memory pids; do
            mkdir /new/sys/fs/cgroup/$each; mount -t cgroup -o $each cgroup /new/sys/fs/cgroup/$each
        done""",
    2: "mount -t cgroup2 -o nsdelegate cgroup2 /new/sys/fs/cgroup",
}

INIT = """#!/busybox sh
/busybox mkdir -p /bin /lower /upper /new; /busybox --install -s /bin
for module in {modules}; do insmod /$module; done
mount -t 9p -o trans=virtio,ro,msize=512000,cache=loose host /lower
mount -t tmpfs tmpfs /upper; mkdir /upper/data /upper/work
mount -t overlay -o lowerdir=/lower,upperdir=/upper/data,workdir=/upper/work overlay /new
cp -r /guest /new/; cp /guest/guest.service /new/etc/systemd/system/; : >/new/etc/fstab; rm -f /new/.dockerenv
mount -t proc proc /new/proc; mount -t sysfs sysfs /new/sys; mount -t devtmpfs dev /new/dev
mkdir /new/dev/shm /new/dev/pts; mount -t devpts devpts /new/dev/pts; mount -t tmpfs tmpfs /new/run
{cgroup_mounts}
echo /guest/modprobe >/new/proc/sys/kernel/modprobe
exec switch_root /new {first}
"""
SERVICE = """[Unit]
DefaultDependencies=no
[Service]
ExecStart=/guest/main
StandardOutput=file:/dev/ttyS0
TasksMax=infinity
"""


def is_this_one():
    return MARK in Path("/proc/cmdline").read_text().split()


def _processors(cpus, memory, numa):
    model = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"
    if not numa:
        return ["-cpu", model, "-smp", str(cpus), "-m", memory]
    # The default vendor is AMD, whose way of telling of sibling threads the emulator lacks.
    found = ["-cpu", f"{model},vendor=GenuineIntel", "-smp", "8,sockets=2,cores=2,threads=2", "-m", memory]
    half = int(memory[:-1]) * {"M": 1, "G": 1024}[memory[-1]] // 2
    for node in (0, 1):
        found += ["-object", f"memory-backend-ram,id=ram{node},size={half}M"]
        found += ["-numa", f"node,nodeid={node},cpus={4 * node}-{4 * node + 3},memdev=ram{node}"]
    return found


def run(command, *, seconds, memory="2G", cpus=2, systemd=False, cgroup_version=2, disks=0, numa=False):
    """Runs a shell command as root in the checkout, and returns its exit code and output.

    The disks are empty, and go by /dev/vda and so on. With them come mkfs.ext4 and dmsetup. With `numa` it has two
    sockets, each a NUMA node with half of the memory: CPUs 0-3 and 4-7, of which 0-1, 2-3 and so on are siblings.
    """
    tools = debian.unpack("emulator", PACKAGES)
    environment = debian.environment(tools)
    release = next(tools.glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-")
    base = next(folder for folder in (tools, tools / "usr") if (folder / "lib/modules" / release).is_dir())
    kmod = debian.program(tools, "kmod")
    if not (base / "lib/modules" / release / "modules.dep").exists():
        subprocess.run(["depmod", "-b", base, release], executable=kmod, env=environment, check=True)
    lookup = ["modprobe", "-d", base, "-S", release, "-a", "--show-depends", *BOOT_MODULES]
    lookup += ["virtio_blk"] if disks else []
    listing = subprocess.run(lookup, executable=kmod, env=environment, capture_output=True, text=True, check=True)
    modules = dict.fromkeys(Path(row.split()[1]) for row in listing.stdout.splitlines() if row.startswith("insmod"))
    busybox = debian.program(tools, "busybox")
    variables = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": cache.folder().parent, "HOME": "/root"}
    if disks:
        added = debian.environment(debian.unpack("disk-tools", DISK_PACKAGES))
        variables |= {"PATH": f"{variables['PATH']}:{added['PATH']}", "LD_LIBRARY_PATH": added["LD_LIBRARY_PATH"]}
    files = {
        "init": INIT.format(
            modules=" ".join(module.name for module in modules),
            cgroup_mounts=CGROUP_MOUNTS[cgroup_version],
            first=f"{SYSTEMD} --unit=guest.service --show-status=no" if systemd else "/guest/main",
        ),
        "guest/guest.service": SERVICE,
        "guest/modprobe": f"""#!/bin/bash
            LD_LIBRARY_PATH={environment["LD_LIBRARY_PATH"]} exec -a modprobe {kmod} -d {base} "$@"
        """,
        "guest/main": f"""#!/bin/bash
            export {" ".join(f"{name}={shlex.quote(str(value))}" for name, value in variables.items())}
            cd {shlex.quote(str(ROOT))}; bash -c {shlex.quote(command)} </dev/null 2>&1 | cat
            echo "guest-exit=${{PIPESTATUS[0]}}"; sleep 1; {busybox} poweroff -f
        """,
    }
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "root")
        (root / "guest").mkdir(parents=True)
        for source in (busybox, *modules):
            shutil.copy(source, root)
        for name, text in files.items():
            (root / name).write_text(text)
            (root / name).chmod(0o644 if name.endswith(".service") else 0o755)
        subprocess.run(f"find . | {busybox} cpio -o -H newc >../initrd 2>/dev/null", shell=True, cwd=root, check=True)
        qemu = [
            debian.program(tools, "qemu-system-x86_64"),
            *("-L", tools / "usr/share/qemu", "-L", tools / "usr/share/seabios", "-nodefaults"),
            *("-accel", "tcg", *_processors(cpus, memory, numa)),
            *("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
            *("-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot"),
            *("-kernel", tools / f"boot/vmlinuz-{release}", "-initrd", f"{folder}/initrd"),
            *("-append", f"console=ttyS0 loglevel=0 panic=-1 mitigations=off {MARK}"),
        ]
        for disk in (Path(folder, f"disk{number}") for number in range(disks)):
            disk.touch()
            os.truncate(disk, DISK_BYTES)
            qemu += ["-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"]
        environment["QEMU_MODULE_DIR"] = str(next(tools.glob("usr/lib/*/qemu")))
        lines = []
        with subprocess.Popen(
            ["timeout", str(seconds), *qemu], env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        ) as machine:
            for line in machine.stdout:
                lines.append(line.decode(errors="replace").rstrip())
                print(lines[-1], flush=True)
    codes = [int(line.removeprefix("guest-exit=")) for line in lines if line.startswith("guest-exit=")]
    assert codes, f"the machine stopped early, or ran past {seconds} s"
    return codes[0], "\n".join(lines)
