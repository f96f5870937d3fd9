import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from koordctl.sandbox import cgroups
from tests.builders import ROOT
from tests.demo_output import ADMISSION, assert_shows
from tests.support import KOORDCTL, eventually, koordctl, run

# A user namespace makes us somebody else, who can still read the checkout.
NOT_ROOT = ("unshare", "--user", "--map-user=1000", "--map-group=1000") if os.geteuid() == 0 else ()


def descendants(pid):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
    found = [pid]
    for each in found:
        found += [child for child, parent in parents.items() if parent == each]
    return found[1:]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def heed_ctrl_c():
    """A test run that a script starts in the background ignores SIGINT, and so would the sandbox."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def host_state():
    sysctls = (
        "vm/overcommit_memory",
        "kernel/panic",
        "kernel/keys/root_maxkeys",
        "net/ipv4/ip_forward",
        "kernel/hostname",
    )
    folders = ("/", "/opt", "/run", "/var/lib", "/var/log", "/etc", "/usr/libexec", "/dev/shm", Path.home())
    return {
        "cgroups": sorted(Path("/sys/fs/cgroup").rglob(f"{cgroups.PREFIX}*")),
        "state": sorted(Path(tempfile.gettempdir()).glob(f"{cgroups.PREFIX}*")),
        "mounts": Path("/proc/self/mountinfo").read_text(),
        "devices": sorted(Path("/sys/class/net").iterdir()),
        "sysctls": [Path("/proc/sys", name).read_text() for name in sysctls],
        "files": sorted(path for folder in folders for path in Path(folder).glob("*") if path.name != ".cache"),
    }


@pytest.mark.parametrize(
    ("flags", "until", "number", "code"),
    [
        pytest.param(["--nodes=1"], "ready", signal.SIGINT, 130, id="Ctrl-C"),
        pytest.param(["--nodes=1"], "Enabling", signal.SIGTERM, 143, id="stopped while it starts"),
        pytest.param(["--nodes=1"], "ready", signal.SIGKILL, -9, id="a crash"),
        pytest.param(["--nodes=0"], "Enabling", signal.SIGKILL, -9, id="a crash without nodes"),
    ],
)
def test_the_host_is_left_as_it_was(as_root, flags, until, number, code):
    before = host_state()
    command = [*KOORDCTL, "sandbox", "run", *flags, "--", "sh", "-c", "sleep 600 & echo ready >&2; wait"]

    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, process_group=0, preexec_fn=heed_ctrl_c
    ) as sandbox:
        assert any(line.startswith(until) for line in sandbox.stderr)
        started = descendants(sandbox.pid)
        os.killpg(sandbox.pid, number)

        assert sandbox.wait(120) == code
    assert len(started) > 5
    assert eventually(lambda: not any(map(is_running, started)))
    assert eventually(lambda: host_state() == before)


def test_a_host_that_never_ran_mount_gets_no_folder_for_it(as_root, tmp_path):
    script = """
        mount -n --rbind /run "$0"; mount -n -t tmpfs tmpfs /run
        find "$0" -mindepth 1 -maxdepth 1 ! -name mount -exec ln -s -t /run {} +
        "$@" >&2; ls -A /run
    """
    before = {path.name for path in Path("/run").iterdir()} - {"mount"}

    done = run("unshare", "--mount", "sh", "-ec", script, tmp_path, *KOORDCTL, "sandbox", "run", "--nodes=1", "true")

    assert set(done.stdout.splitlines()) == before


def test_the_command_gets_its_tools_its_folder_and_its_exit_code(as_root, tmp_path):
    script = "pwd; cat; on-node 1 hostname; kubectl get node node1 -o jsonpath={.status.capacity.memory}; exit 7"

    done = koordctl(
        "sandbox", "run", "--nodes=1", "--no-addon", "sh", "-c", script, feed="fed\n", cwd=tmp_path, check=False
    )

    assert (done.returncode, done.stdout) == (7, f"{tmp_path}\nfed\nnode1\n4Gi")


def test_without_root_the_demo_runs_on_simulated_nodes_and_says_so():
    done = run(*NOT_ROOT, *KOORDCTL, "sandbox", "run", "--", sys.executable, ROOT / "scripts/demo.py")

    assert "nodes are simulated" in done.stderr
    assert_shows(
        done.stdout, ADMISSION, {"one-core: cgroups": "none, as the nodes are simulated; run as root to see them"}
    )


def test_without_nodes_the_webhook_still_answers():
    script = f"kubectl get nodes -o name; kubectl create -o yaml -f {ROOT}/examples/manifests/batch-sidecar.yaml"

    done = koordctl("sandbox", "run", "--nodes=0", "--", "sh", "-c", script)

    assert "node/" not in done.stdout
    assert "extended-resource-spec" in done.stdout


@pytest.mark.parametrize(
    ("wrapper", "advice"),
    [
        (["setpriv", "--bounding-set=-sys_admin"], "real nodes need CAP_SYS_ADMIN; use a privileged container"),
        (["env", "PATH=/nowhere"], "real nodes need unshare; install util-linux"),
    ],
)
def test_a_missing_privilege_or_program_gets_one_line(as_root, wrapper, advice):
    done = run(*wrapper, *KOORDCTL, "sandbox", "run", "--", "/bin/true", check=False)

    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert advice in done.stderr
