"""The product as users get it: from a clone, a wheel, a git URL, or as an image. These test what is committed."""

import os
import shutil
import ssl
import sys
import sysconfig
from pathlib import Path

import pytest

from koordctl.sandbox import debian, images, python_layer
from tests.builders import ROOT
from tests.demo_output import ADMISSION, assert_shows
from tests.support import koordctl, run

LONG = 900


def test_the_demo_in_a_fresh_clone_with_an_empty_cache(limits_here, tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}

    done = run("make", "demo", cwd=tmp_path / "clone", env=environment, timeout=LONG)

    assert_shows(done.stdout, ADMISSION, limits_here)
    assert run("git", "status", "--porcelain", cwd=tmp_path / "clone").stdout == ""
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(source, limits_here, tmp_path):
    target = f"git+file://{ROOT}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)  # By way of the source archive.
        (target,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    run(programs / "pip", "install", "--quiet", target, timeout=LONG)
    (tmp_path / "koord").mkdir()  # A folder of the user's must not shadow ours.
    (tmp_path / "koord/__init__.py").write_text("raise SystemExit('shadowed')")

    command = [programs / "koordctl", "sandbox", "run", "--", programs / "python", ROOT / "scripts/demo.py"]
    done = run(*command, cwd=tmp_path, timeout=LONG)

    assert_shows(done.stdout, ADMISSION, limits_here)
    shutil.rmtree(tmp_path)


def test_the_dockerfile_gives_an_image_that_runs_the_loop(limits_here, tmp_path):
    tools = debian.unpack("buildah", ["buildah", "busybox-static", "patchelf"])
    environment = os.environ | debian.environment(tools)
    # buildah starts itself again with an empty environment, so the path to its libraries has to be inside it.
    buildah = shutil.copy(debian.program(tools, "buildah"), tmp_path)
    run("patchelf", "--force-rpath", "--set-rpath", environment["LD_LIBRARY_PATH"], buildah, env=environment)
    (tmp_path / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    builder = f"{buildah} --root {tmp_path}/root --runroot {tmp_path}/run --storage-driver vfs"
    policy = f"--signature-policy {tmp_path}/policy.json"
    images.write_archive(tmp_path / "base.tar", [local_base(tmp_path, debian.program(tools, "busybox"))])
    run(*builder.split(), "pull", *policy.split(), f"docker-archive:{tmp_path}/base.tar", env=environment)

    flags = f"BUILD_FLAGS={policy} --isolation chroot --network host"
    run("make", "image", f"BUILDER={builder}", flags, "BASE=localhost/base:1", cwd=ROOT, env=environment, timeout=LONG)

    archive = f"docker-archive:{tmp_path}/built.tar:localhost/built:1"
    run(*builder.split(), "push", *policy.split(), images.KOORDINATOR, archive, env=environment)
    script = f"""set -e
        for n in 1 2; do on-node $n ctr -n k8s.io images import {tmp_path}/built.tar; done
        koordctl addon render image=localhost/built:1 scheduler.image={images.SCHEDULER} \
            'nodeSelector.kubernetes\\.io/hostname=node1' | kubectl apply -f -
        kubectl -n koordinator-system wait --timeout=180s --for=condition=Available deployment --all
        kubectl -n koordinator-system rollout status --timeout=180s daemonset/koordlet
        {sys.executable} {ROOT}/scripts/demo.py"""
    done = koordctl("sandbox", "run", "--no-addon", "--no-vela", "--", "sh", "-c", script, timeout=LONG)

    assert_shows(done.stdout, ADMISSION, limits_here)
    shutil.rmtree(tmp_path)


def local_base(folder, busybox):
    """This Python and a shell, with what pip needs to reach this machine's package index."""
    base = python_layer.image(python_layer.cached(), images.busybox_image(folder, busybox))
    files = {
        "etc/pki/ca.pem": Path(ssl.get_default_verify_paths().cafile),
        "etc/passwd": b"root:x:0:0::/root:/bin/sh\n",
    }
    wheels = sysconfig.get_config_var("WHEEL_PKG_DIR")  # Debian keeps pip's own wheel outside the library.
    files |= {str(wheel): wheel for wheel in (Path(wheels).glob("*.whl") if wheels else ())}
    extra = images.layer_of(folder / "extra.tar", files, {"usr/local/bin/python3": str(python_layer.interpreter())})
    return images.Image(["localhost/base:1"], [*base.layers, extra], [*base.environment, "PIP_CERT=/etc/pki/ca.pem"])
