"""A new user types the README's and the tutorial's commands into one shell, in a fresh clone of what is committed."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from koordctl.sandbox import images, vela
from koordctl.sandbox.plan import KUBERNETES_VERSION
from tests import pages
from tests.builders import ROOT
from tests.slow.manual_steps import STEPS
from tests.support import eventually, run

LONG = 900


class Shell:
    """A shell that a command opens reads on from the same input, so the sandbox's is typed into as well."""

    def __init__(self, folder, transcript, with_vela):
        self.folder, self.with_vela, self._transcript = folder, with_vela, transcript
        theirs = [each for each in os.get_exec_path() if Path(each) != Path(sys.executable).parent]
        path = [each for each in theirs if with_vela or not Path(each, "vela-core").exists()]
        with transcript.open("a") as output:
            self._process = subprocess.Popen(
                ["bash"],
                cwd=folder,
                env=os.environ | {"PATH": ":".join(path), "SHELL": "bash", "KUBECONFIG": os.devnull},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                text=True,
                start_new_session=True,
            )

    def type(self, command):
        """Its output. It must succeed, and so must each command of a pipe."""
        start = self._transcript.stat().st_size
        print(
            command,
            r'printf "\n[ended with %s]\n" "${PIPESTATUS[*]:-$?}"',
            sep="\n",
            file=self._process.stdin,
            flush=True,
        )

        def ended():
            return re.match(r"(?s)(.*)\n\[ended with (.*)\]\n", self._transcript.read_bytes()[start:].decode())

        eventually(lambda: ended() or self._process.poll() is not None, LONG)
        assert ended(), f"{command} ended the shell"
        output, codes = ended().groups()
        print(f"$ {command}\n{output}")
        assert set(codes.split()) == {"0"}, f"{command} exited {codes}:\n{output}"
        return output

    def close(self):
        self._process.stdin.close()
        try:
            self._process.wait(60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGTERM)


@pytest.fixture(params=["without vela", "with vela"])
def shell(request, as_root, tmp_path):
    with_vela = request.param == "with vela"
    if with_vela and not vela.find():
        pytest.skip("needs vela and vela-core on PATH")
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    shell = Shell(tmp_path / "clone", tmp_path / "transcript", with_vela)
    yield shell
    shell.close()
    shutil.rmtree(tmp_path)


def test_the_readme(shell):
    steps = to_type(shell, "README.md")
    first_on_a_cluster = [step.begins for step, _ in steps].index("koordctl doctor")

    follow(shell, steps[:first_on_a_cluster])
    enter_the_readers_cluster(shell)
    follow(shell, steps[first_on_a_cluster:])


def test_the_tutorial(shell):
    follow(shell, to_type(shell, "docs/tutorial.md"))


def to_type(shell, page):
    pairs = list(zip(STEPS[page], pages.commands(shell.folder / page), strict=True))
    others = {} if shell.with_vela else {step.instead_of: command for step, command in pairs}
    return [(step, others.get(step.begins, own)) for step, own in pairs if not (step.instead_of or step.covered_by)]


def follow(shell, steps):
    for step, command in steps:
        if step.then:
            shell.type(command.text)
            command = replace(command, text=step.then)
        eventually(
            lambda step=step, command=command: check(shell, step, command), 90 if step.then or step.repeat else 0
        )


def check(shell, step, command):
    output = shell.type(command.text)
    assert re.search(step.prints, output, re.MULTILINE), f"{command.text} did not print {step.prints}:\n{output}"
    missing = [line for line in command.shown if shape(line) not in shape(output)]
    assert not missing, f"the page shows {missing}, but {command.text} printed:\n{output}"
    return True


def shape(text):
    """Figures, and the bars and columns that follow from them, differ from run to run."""
    return " ".join(re.sub(r"\d[\d.]*|[█░#.]{2,}", "0", text).split())


def enter_the_readers_cluster(shell):
    """It has no addon yet. Its node already holds the images that it would pull."""
    shell.type("koordctl sandbox run --nodes 1 --no-addon")
    (image,) = (each.text for each in pages.commands(shell.folder / "README.md") if each.text.startswith("IMAGE="))
    names = {
        images.KOORDINATOR: image.removeprefix("IMAGE="),
        f"docker.io/{images.SCHEDULER}": f"registry.k8s.io/kube-scheduler:v{KUBERNETES_VERSION}",
    }
    for ours, theirs in names.items():
        shell.type(f"on-node 1 ctr -n k8s.io images tag {ours} {theirs}")
    if shell.with_vela:  # vela looks for vela-core's Deployment, and the sandbox's is a bare process.
        shell.type("kubectl -n vela-system create deployment kubevela-vela-core --image=busybox:1 --replicas=0")
