"""`make manifests`: writes the kustomize files from the chart, which is their one source."""

import subprocess
from pathlib import Path
from typing import Any

import yaml

from tests.harness import tools
from tests.harness.processes import clean_environment

Manifest = dict[str, Any]
FOLDER = Path(__file__).parent
_HEADER = "# Generated from the chart by `make manifests`.\n"
# By name, or by kind and name where objects of one name go to different files.
_HOMES = {
    "affinity-extender": "base/rbac.yaml",
    "FlowSchema/affinity-extender": "base/flow-schema.yaml",
    "PriorityClass/affinity-extender": "base/priority-class.yaml",
    "affinity-extender-preemption": "preemption/rbac.yaml",
    "affinity-scheduler": "scheduler-rbac.yaml",
    "affinity-scheduler-authentication-reader": "scheduler-rbac.yaml",
    "affinity-scheduler-lease": "scheduler-rbac.yaml",
    "affinity-scheduler-volumes": "scheduler-rbac.yaml",
    "Deployment/affinity-scheduler": "deployment.yaml",
    "FlowSchema/affinity-scheduler-lease": "lease-flow-schema.yaml",
    "PodDisruptionBudget/affinity-scheduler": "disruption-budget.yaml",
}


def _rendered() -> list[Manifest]:
    command = [tools.helm(), "template", str(FOLDER / "chart"), "--namespace=affinity-system"]
    command += ["--kube-version=1.34.3", "--set=reports.clusterRole=false,drain.clusterRole=false"]
    text = subprocess.check_output(command, text=True, env=clean_environment())
    return [manifest for manifest in yaml.safe_load_all(text) if manifest]


def _leave_to_kustomize(deployment: Manifest) -> None:
    """It sets the images' tags, and restarts the pods when their configuration changes."""
    template = deployment["spec"]["template"]
    del template["metadata"]["annotations"]["checksum/config"]
    (extender,) = template["spec"]["initContainers"]
    (scheduler,) = template["spec"]["containers"]
    del extender["imagePullPolicy"]
    extender["args"] = [flag for flag in extender["args"] if not flag.startswith("--scheduler-version=")]
    for container in (extender, scheduler):
        container["image"] = container["image"].rpartition(":")[0]


def generated() -> dict[str, str]:
    """The text of each file, by its path in this folder. The policy is the user's, so it is not one."""
    texts = {"monitoring/alerts.yaml": (FOLDER / "chart/files/alerts.yaml").read_text()}
    by_file: dict[str, list[Manifest]] = {}
    for manifest in _rendered():
        kind = manifest["kind"]
        name = manifest["metadata"]["name"]
        if name == "affinity-extender-policy":
            continue
        if name == "affinity-scheduler-config":
            texts |= manifest["data"]
            continue
        if kind == "Deployment":
            _leave_to_kustomize(manifest)
        path = _HOMES.get(f"{kind}/{name}") or _HOMES[name]
        by_file.setdefault(path, []).append(manifest)
    for path, manifests in by_file.items():
        texts[path] = yaml.safe_dump_all(manifests, sort_keys=False, default_flow_style=None, width=120)
    return {path: _HEADER + text for path, text in texts.items()}


if __name__ == "__main__":
    for path, text in generated().items():
        (FOLDER / path).write_text(text)
