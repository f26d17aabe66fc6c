"""Real Helm, on our chart."""

import json
import subprocess

from tests.harness import tools
from tests.harness.processes import clean_environment

CHART = tools.ROOT / "manifests/chart"
NAMESPACE = "affinity-system"


def helm(plane, *words, **values):
    settings = [f"--set-json={key.replace('__', '.')}={json.dumps(value)}" for key, value in values.items()]
    words = [tools.helm(), *words, f"--kubeconfig={plane.kubeconfig}", "-n", NAMESPACE, *settings]
    return subprocess.run(
        words, capture_output=True, text=True, env=clean_environment(HOME=str(plane.directory))
    )
