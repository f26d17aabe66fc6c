"""Inputs that once got a wrong answer. tests/data/README.md says where they come from."""

import pytest

from tests.harness.extender import command
from tests.harness.tools import ROOT

SIMULATE = "simulate -f manifest.yaml"
CASES = [
    ("partner-node-full", "explain task", 0, ["0 of 2 nodes allowed", "needs 1 CPU, 0.5 free"]),
    ("spread-dead-zone", SIMULATE, 1, ["2/4", "zc: 0"]),
    ("daemonset-repelled", SIMULATE, 1, ["DaemonSet/agent-new new 0/2"]),
    ("argo-rollout", SIMULATE, 1, ["Rollout/cart update 3/3 blocked"]),
    ("statefulset-update-adds-term", SIMULATE, 1, ["0/1 blocked"]),
    ("affinity-outside-podspec", SIMULATE, 2, ["spec.template.metadata.affinity: unknown field"]),
    (
        "affinity-outside-podspec",
        "simulate -f under-template.yaml",
        2,
        ["spec.template.affinity: unknown field"],
    ),
    (
        "namespace-notin",
        "explain second",
        0,
        ["1 of 1 nodes allowed", "stock plugin of kube-scheduler 1.34.3"],
    ),
    ("autoscaled", SIMULATE, 1, ["3/3 blocked", "may ask for 10 replicas, and only 3 fit"]),
    ("stuck-pods", "explain big", 0, ["0 of 3", "needs 500 CPU"]),
    ("stuck-pods", "explain capped", 0, ["give the same --policy"]),
    ("stuck-pods", "explain gated", 0, ["scheduling gates are removed: example.com/x"]),
    ("stuck-pods", "explain near", 0, ["default/db on a1"]),
    ("stuck-pods", "explain -l app=big", 0, ["1 pod: Insufficient cpu pods default/big"]),
    ("rule-typos", "simulate -f annotation-key-typo.yaml", 0, ["Did you mean affinity-extender/rules?"]),
    ("rule-typos", "simulate -f annotation-on-deployment.yaml", 0, ["Move it to the pod template"]),
    ("rule-typos", "simulate -f selector-typo.yaml --fail-on-hints", 1, ["app=xx matches neither this pod"]),
    ("absent-label-key", f"{SIMULATE} --policy policy.yaml", 1, ["0/3", "The pod has no label app"]),
]


@pytest.mark.parametrize(
    ("folder", "words", "status", "phrases"), CASES, ids=[f"{each[0]}: {each[1]}" for each in CASES]
)
def test_the_right_answer(monkeypatch, folder, words, status, phrases):
    monkeypatch.chdir(ROOT / "tests/data/cases" / folder)
    done = command(*words.split(), "--snapshot=cluster.yaml")
    text = " ".join((done.stdout + done.stderr).split())
    assert (done.returncode, [each for each in phrases if each not in text]) == (status, []), text
