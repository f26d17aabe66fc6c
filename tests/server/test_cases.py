"""Inputs that once got a wrong answer. tests/data/README.md says where they come from."""

from pathlib import Path

import pytest

from tests.harness.extender import command
from tests.harness.tools import ROOT

SIMULATE = "simulate -f manifest.yaml"
DRAIN = "what-if drain n1"
FORECASTS = ("what-if", "resilience", "simulate", "drain")  # Each file holds all the budgets that there are.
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
    ("lost-node-statefulset", "what-if lose n1", 1, ["StatefulSet/ledger 1 -> 0", "stays Terminating"]),
    ("lost-node-statefulset", "what-if lose n1 --deleted", 0, ["StatefulSet/ledger 1 -> 1 0"]),
    ("storage-instance-manager", "what-if lose n1", 0, ["no pods to move"]),
    ("budget-covers-job", DRAIN, 1, ["1 blocked", "allows nothing (SyncFailed)"]),
    ("tolerates-cordon", DRAIN, 1, ["comes back to the drained node n1"]),
    ("max-volume-count", DRAIN, 1, ["exceed max volume count"]),
    ("drain-emptydir", DRAIN, 0, ["needs --delete-emptydir-data", "emptyDir is lost"]),
    ("preemption-spares-budget", DRAIN, 1, ["1 moved, 1 stranded", "Deployment/free 1 -> 0"]),
    ("quota-blocks-surge", SIMULATE, 1, ["ResourceQuota team refuses", "Cure: Roll", "requests.cpu=3"]),
    ("quota-blocks-surge", "explain -A --snapshot=cluster-stuck.json", 0, ["ResourceQuota team refuses"]),
    (
        "quota-blocks-surge",
        "explain deploy/render --snapshot=cluster-stuck.json",
        0,
        ["exceeded quota: team"],
    ),
    (
        "admission",
        "simulate -f manifest.json",
        1,
        [
            "LimitRange l refuses",
            "PriorityClass missing does not exist",
            "RuntimeClass missing does not exist",
        ],
    ),
    ("rwo-rolling-update", SIMULATE, 1, ["ReadWriteOnce volume of claim uploads", "without surge"]),
    ("hook-before-softer-rule", SIMULATE, 1, ["Job/quorum-check new 0/1", "pre-upgrade hook"]),
    (
        "scale-down-skew",
        f"{SIMULATE} -owide --snapshot=cluster-before.json",
        0,
        ["9/9 ok a1, a2, a3, a4, b1, b2, b3, b4, c1 "],
    ),
    ("scale-down-skew", "violations", 1, ["topology spread of app=edge"]),
    ("scale-down-skew", "repair -A", 0, ["makes this move"]),
    ("unready-ordinal", "repair -A", 1, ["Cannot mend default/db-2", "Nothing to do"]),
    ("unready-ordinal", "what-if drain n3 --snapshot=cluster-drain.json", 1, ["waits for db-0"]),
    ("unready-ordinal", "simulate -f manifest.json --snapshot=cluster-drain.json", 1, ["waits for db-0"]),
    ("unknown-owner", "repair -A", 1, ["no controller makes another", "never makes another Nothing to do"]),
    ("node-without-zone", "repair -A --preferred", 0, ["Nothing to do"]),
    ("singleton-budget", DRAIN, 1, ["has 1 Cure: Run 2 replicas", "patch hpa mesh"]),
    ("spread-counts-cordon", DRAIN, 1, ["unschedulable Cure: Set nodeTaintsPolicy: Honor"]),
    ("two-budgets", DRAIN, 1, ["shop: 2, team-wide: 1", "refuses Cure: Remove the budget default/team-wide"]),
    (
        "leftover-drain-taint",
        "explain deploy/api",
        0,
        ["NoSchedule Fix: remove the taint virt.example.com/drain"],
    ),
]


@pytest.mark.parametrize(
    ("folder", "words", "status", "phrases"), CASES, ids=[f"{each[0]}: {each[1]}" for each in CASES]
)
def test_the_right_answer(monkeypatch, folder, words, status, phrases):
    monkeypatch.chdir(ROOT / "tests/data/cases" / folder)
    snapshot = [] if "--snapshot" in words else [f"--snapshot={next(Path().glob('cluster.*'))}"]
    complete = ["--no-budgets"] if words.startswith(FORECASTS) and "no-budgets" not in words else []
    done = command(*words.split(), *snapshot, *complete)
    text = " ".join((done.stdout + done.stderr).split())
    assert (done.returncode, [each for each in phrases if each not in text]) == (status, []), text
