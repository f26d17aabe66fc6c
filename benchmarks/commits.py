"""The product as it was at a git commit, to compare with in the same run."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.harness.extender import PROGRAM
from tests.harness.tools import ROOT


class Program(NamedTuple):
    words: tuple[str, ...]
    environment: dict[str, str]


OURS = Program((str(PROGRAM),), {})


def compile_ours() -> None:
    """As pip does when it installs. An editable install may be barred from keeping its bytecode."""
    subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "extender"], check=True)


def program_at(revision: str, directory: Path) -> Program:
    """`revision` is a commit. With `@3.11` after it, it runs on that Python as `make` set it up."""
    commit, _, version = revision.partition("@")
    source = directory / revision
    source.mkdir(exist_ok=True)
    archive = subprocess.check_output(["git", "archive", commit, "extender"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    python = ROOT / f".tools/venv-{version}/bin/python" if version else sys.executable
    subprocess.run([python, "-m", "compileall", "-q", source], check=True)
    return Program((str(python), "-P", "-m", "extender"), {"PYTHONPATH": str(source)})
