"""Scenarios on several cores."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.processes import wait_for

PROGRAM = """
import os, time
from extender.cli.setup import workers

workers._cores = lambda: 2

def work(number):
    time.sleep(0.3)
    return number, os.getpid()

for answer in workers.on_every_core(work, range(COUNT)):
    print(*answer, flush=True)
"""


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("is_killed", [False, True])
def test_answers_keep_their_order_and_no_worker_outlives_its_command(is_killed):
    words = [sys.executable, "-c", PROGRAM.replace("COUNT", "30" if is_killed else "8")]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as command:
        answers = [tuple(map(int, command.stdout.readline().split())) for _ in range(8)]
        if is_killed:
            command.kill()
    workers = {pid for _, pid in answers} - {command.pid, os.getpid()}
    assert ([number for number, _ in answers], bool(workers)) == (list(range(8)), True)
    wait_for(lambda: not any(map(is_running, workers)), "the workers to end")
