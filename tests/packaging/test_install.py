"""Each way to install, in a clean environment."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.harness import shut_in, tools
from tests.harness.control_plane import answers
from tests.harness.processes import Process, clean_environment, free_port


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_package_serves_a_snapshot(way, clone, tmp_path, start_extender):
    if way == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone)
        (source,) = (tmp_path / "dist").glob("*.whl")
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"]
        for words in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
            run("git", *words, cwd=clone)
        source = f"git+file://{clone}"
    run(sys.executable, "-m", "venv", tmp_path / "env")
    run(tmp_path / "env/bin/pip", "install", "--no-compile", source)
    snapshot = f"--snapshot={clone / 'examples/cluster.yaml'}"
    extender = start_extender(snapshot, program=[tmp_path / "env/bin/affinity-extender"], cwd=tmp_path)
    assert extender.post("/filter", json.loads((clone / "examples/request.json").read_text()))[
        "NodeNames"
    ] == ["node-a1", "node-a2"]
    assert [extender.get(path).status for path in ("/", "/static/page.js")] == [200, 200]
    assert "Usage: kubectl affinity" in run(tmp_path / "env/bin/kubectl-affinity", "--help")


def test_make_run_and_the_readmes_transcripts(clone, tmp_path):
    tools.system("curl", package="curl")
    port = free_port()
    # What was given to `make test` must not reach `make run`.
    environment = {"MAKEFLAGS": "", "ARGS": "", "AFFINITY_EXTENDER_PORT": str(port), "PYTHON": sys.executable}
    make = Process(["make", "run"], tmp_path / "make.log", environment, cwd=clone, process_group=0)
    try:
        make.wait_until(lambda: answers(f"http://127.0.0.1:{port}/readyz"), "make run", 600)
        pages = (clone / "README.md").read_text() + (clone / "docs/tour.md").read_text()
        blocks = re.findall(r"```console\n(.*?)```", pages, re.DOTALL)
        steps = [
            step
            for block in blocks
            for step in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
        ]
        assert sum(line.startswith("curl") for line, _ in steps) == 3
        for line, printed in steps:
            done = subprocess.run(
                line.replace(":8888", f":{port}"),
                shell=True,
                cwd=clone,
                capture_output=True,
                text=True,
                env=clean_environment(),
            )
            assert done.stdout.strip() == printed.strip(), line
    finally:
        with suppress(ProcessLookupError):
            os.killpg(make.child.pid, signal.SIGKILL)
        make.stop()


def test_make_demo():
    shut_in.require()
    output = run(
        sys.executable, "-m", "examples.demo", cwd=tools.ROOT, env=os.environ | {"PYTEST_XDIST_WORKER": "gw4"}
    )
    assert "3 node(s) didn't match pod anti-affinity rules" in output
    assert len(set(re.findall(r"worker-\d +n\d", output))) == 6
    assert len(set(re.findall(r"db-\d +n\d", output))) == 3
    assert "3 volumes were made" in output
    assert re.search(r"\n0 of \d{3,} requests failed", output)
