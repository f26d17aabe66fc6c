"""Inputs that once got a wrong answer. tests/data/README.md says where they come from."""

from pathlib import Path

import pytest

from tests.harness.build import ZONE
from tests.harness.extender import command
from tests.harness.tools import ROOT

SIMULATE = "simulate -f manifest.yaml"
DRAIN = "what-if drain n1"
REPLACE = "what-if replace"
RESILIENCE = "resilience -A"
CUT_DOWN = ["no-pods.json", "one-namespace.json"]
FORECASTS = ("what-if", "resilience", "simulate", "drain")  # Each file holds all the budgets that there are.
# The folder, the command, its exit code, and what it says. It must not say a phrase that begins with "!".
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
    ("absent-label-key", f"{SIMULATE} --policy policy.yaml", 1, ["2/3", "The pod has no label app"]),
    ("lost-node-statefulset", "what-if lose n1", 1, ["StatefulSet/ledger 1 -> 0", "stays Terminating"]),
    (
        "lost-node-statefulset",
        "what-if lose n1 --deleted",
        1,
        ["StatefulSet/ledger 1 -> 1 0 - outage for 2 min"],
    ),
    ("storage-instance-manager", "what-if lose n1", 0, ["no pods to move"]),
    ("budget-covers-job", DRAIN, 1, ["1 blocked", "allows nothing (SyncFailed)"]),
    ("tolerates-cordon", DRAIN, 1, ["comes back to the drained node n1"]),
    ("max-volume-count", DRAIN, 1, ["exceed max volume count"]),
    ("drain-emptydir", DRAIN, 1, ["needs --delete-emptydir-data", "emptyDir is lost"]),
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
        ["9/9 ok - a1, a2, a3, a4, b1, b2, b3, b4, c1 "],
    ),
    ("scale-down-skew", "violations", 1, ["topology spread of app=edge"]),
    ("scale-down-skew", "repair -A", 0, ["makes this move"]),
    ("unready-ordinal", "repair -A", 1, ["Cannot mend default/db-2", "Nothing to do"]),
    ("unready-ordinal", "what-if drain n3 --snapshot=cluster-drain.json", 1, ["waits for db-0"]),
    ("unready-ordinal", "simulate -f manifest.json --snapshot=cluster-drain.json", 1, ["waits for db-0"]),
    ("unknown-owner", "repair -A", 1, ["no controller makes another", "never makes another Nothing to do"]),
    ("node-without-zone", "repair -A --preferred", 0, ["Nothing to do"]),
    ("singleton-budget", DRAIN, 1, ["has 1 Cure: Empty the nodes", "Or: Run 2 replicas", "patch hpa mesh"]),
    ("spread-counts-cordon", DRAIN, 1, ["has 5 Cure: Set nodeTaintsPolicy: Honor"]),
    ("two-budgets", DRAIN, 1, ["shop: 2, team-wide: 1", "refuses Cure: Remove the budget default/shop"]),
    (
        "leftover-drain-taint",
        "explain deploy/api",
        0,
        ["NoSchedule Fix: remove the taint virt.example.com/drain"],
    ),
    (
        "cure-deletes-healthy-nodes",
        "what-if lose --each zone -l pool=spot",
        1,
        ["delete node spot-a0 spot-a1 spot-a2 spot-a3 spot-a4 spot-a5 lose"],
    ),
    ("cure-overlapping-budget", DRAIN, 1, ["Cure: Spread", "!create pdb"]),
    ("cure-freezes-budget", DRAIN, 1, ['"maxUnavailable":"10%"']),
    ("budget-cure-without-scale", "what-if drain n1 n2", 1, ["--min-available=1", "!max-unavailable"]),
    ("topology-labels-135", "what-if drain n1 n2", 1, ["--selector=app=web --max"]),
    (
        "cure-repair-unbounded",
        f"{RESILIENCE} --policy policy.yaml",
        1,
        ["--pod db-abc-0 --preferred --max-evictions 1"],
    ),
    ("single-replica-spread-cure", RESILIENCE, 1, ["give --trust", "!Run 2 replicas"]),
    ("single-replica-spread-cure", f"{RESILIENCE} --trust ingress", 1, ["Cure: Run 2 replicas", "!Spread"]),
    ("four-and-five-cure", RESILIENCE, 1, ["--replicas=5", "!--replicas=4"]),
    ("hpa-cure-not-played", f"{REPLACE} -f cure.yaml", 0, ["ok (2 moved)"]),
    ("daemon-pending-on-full-node", "explain logs-n1", 0, ["Fix: give DaemonSet/logs the priority", "!drop"]),
    ("drain-of-dead-node", DRAIN, 1, ["--skip-wait-for-delete-timeout", "kubectl delete node n1"]),
    ("local-volume-replaced", REPLACE, 1, ["in place", "The data of data-search-0"]),
    ("repair-hostpath", "repair -A --preferred", 0, ["Nothing to do"]),
    (
        "repair-hostpath",
        f"{REPLACE} --snapshot=forecast.json",
        1,
        ["hostPath /data is lost", "emptyDir is lost"],
    ),
    ("min-ready-ignored", "repair -A --preferred --snapshot=repair.json", 0, ["Nothing to do"]),
    ("partial-snapshot", DRAIN, 1, ["1 stranded"]),
    ("partial-snapshot", f"{DRAIN} --snapshot=no-budgets.json", 1, ["n1: unknown", "give --no-budgets"]),
    *(
        ("partial-snapshot", f"{DRAIN} --snapshot={name}", 1, ["n1: unknown", "cut down"])
        for name in CUT_DOWN
    ),
    ("partial-snapshot", "resilience -n othre", 2, ["no namespace othre"]),
    ("min-ready-placement", f"{RESILIENCE} --snapshot=one-typo.json", 1, ["y 2 1 0 down", "x 2 1 1 unknown"]),
    ("min-ready-placement", f"{RESILIENCE} --snapshot=on-deployment.json", 1, ["web 3 2 1 down"]),
    ("budget-with-no-number", DRAIN, 1, ["neither minAvailable nor maxUnavailable"]),
    ("finalizer-holds-pod", DRAIN, 1, ["stays Terminating until its finalizer"]),
    ("csi-driver-missing", DRAIN, 1, ["lack the CSI driver", "No cure was found"]),
    ("job-count-rule-first", DRAIN, 1, ["the Job fails"]),
    ("job-per-index", DRAIN, 0, ["ok (1 moved)"]),
    ("slow-start-no-budget", REPLACE, 1, ["2 -> 2 0", "create pdb web"]),
    (
        "grace-beyond-timeout",
        "what-if drain -l pool=old --drain-timeout 5m",
        1,
        ["Timing decides", "time-out of 5 min"],
    ),
    ("karpenter-do-not-disrupt", REPLACE, 1, ["Karpenter never replaces"]),
    ("leftover-eks-taint", REPLACE, 0, ["ok (2 moved)"]),
    ("one-blocker-a-round", REPLACE, 1, [f"scale deployment/{name}" for name in ("one", "two", "three")]),
    ("cnpg-hides-blocker", REPLACE, 1, ["sticks at n2", "scale deployment/pay"]),
    ("all-workers-at-once", "what-if drain -l pool=w", 1, ["search-1 is blocked: the budget search"]),
    (
        "daemon-crowded-out",
        f"{REPLACE} n1 n2 --surge 0 --parallel 2",
        1,
        ["DaemonSet/agent", "Too many pods"],
    ),
    ("new-pool-fewer-pods", f"{REPLACE} -l pool=old --surge 0 -f new-pool.json", 1, ["Too many pods"]),
    ("partial-zone-disruption", "what-if lose n1 n2 n3", 1, ["suspends evictions"]),
    ("autoscaler-halts", f"what-if lose -l {ZONE}=za --can-grow pool=p", 1, ["Cluster Autoscaler stops"]),
    ("ties-three-pods", "what-if drain n0", 1, ["1 stranded", "Ties and races"]),
    ("sts-max-unavailable-137", "simulate -f manifest.json", 0, ["takes it to zero"]),
    ("webhook-gates-itself", DRAIN, 1, ["The whole cluster notices", "Exempt the namespace ops"]),
    ("injector-away-fails-open", DRAIN, 1, ["lacks its sidecar"]),
    ("eviction-hook-denies", DRAIN, 1, ["drain-helper.example.com decides"]),
    ("eviction-hook-denies", f"{DRAIN} --trust drain-helper.example.com", 0, ["n1: ok"]),
    (
        "single-replica-served",
        f"{DRAIN} -owide",
        1,
        ["Outside users notice", "the Service shop has no ready pod"],
    ),
    ("min-ready-ignored", DRAIN, 1, ["below its minimum of 2"]),
    ("cnpg-single-instance", DRAIN, 1, ["no replica to switch to"]),
    ("pod-security-tightened", REPLACE, 1, ["2 -> 0", "Pod Security level restricted"]),
    ("hand-made-label", REPLACE, 1, ["unknown", "the label tier"]),
    ("hand-made-label", f"{REPLACE} --new-node tier=front", 0, ["n3: ok"]),
    ("new-pool-arm", "what-if drain -l pool=old -f new-pool.json", 1, ["not been seen on arm64"]),
    ("quorum-from-budget", RESILIENCE, 1, ["etcd 3 2 1 down"]),
    ("resilience-zero-down", RESILIENCE, 1, ["wiki 1 1 0 down no"]),
    ("textbook-ha-fails-zone", "what-if lose --each zone --fail-on outage", 0, ["until the zone a returns"]),
    ("textbook-ha-fails-zone", "what-if lose --each --deleted", 1, ["of 3 scenarios"]),
    ("textbook-ha-fails-zone", "what-if lose a", 2, [f"give -l {ZONE}=a"]),
    (
        "autoscaler-lost-too",
        "what-if lose n1 --can-grow pool=p:3",
        1,
        ["cluster-autoscaler has no ready pod"],
    ),
    ("control-plane-lost", f"what-if lose -l {ZONE}=za", 1, ["etcd has 1 of 3 members"]),
    ("ten-to-one", "drain -l pool=old", 0, ["Deployment/search 10 10 8"]),
    ("thirty-on-three", "drain n0 n1 n2", 0, ["Deployment/web 30 30 23"]),
    ("thirty-on-three", "what-if lose n0 n1", 1, ["overloaded", "below its minimum of 15", "!is down"]),
    ("thirty-on-three", "what-if lose n0", 0, ["n0: ok"]),
    ("parallel-set", "drain n0 n1", 0, ["StatefulSet/db 2 3 2 evict"]),
    ("min-ready-seconds", "drain n1", 0, ["about 3 min", "1 1 1 start its replacement"]),
    ("ready-on-lost-node", "drain n0", 0, ["1 1 1 start its replacement"]),
    ("nfs-second-writer", "drain n1", 1, ["two pods would write the ReadWriteOnce claim db"]),
    ("nfs-second-writer", "drain n1 --trust app/Deployment/db", 0, ["start its replacement"]),
    ("rwo-in-tree-iscsi", "drain n1", 1, ["--allow-outage shop/Deployment/db"]),
    ("rwo-in-tree-iscsi", "drain n1 --trust shop/Deployment/db", 1, ["cannot move"]),
    ("job-do-not-disrupt", "drain n1", 0, ["wait for it to finish", "is marked"]),
    ("job-must-finish", "drain old0", 0, ["wait for it to finish", "could fail its Job"]),
    ("host-port-only", "drain n0", 0, ["1 1 1 start its replacement", "its host port"]),
    ("node-local-service", "drain n1", 0, ["internalTrafficPolicy: Local", "!Nobody notices"]),
    ("service-account-gone", "drain n1", 1, ["the ServiceAccount db-pod does not exist"]),
    ("update-webhook-down", "drain n1", 1, ["so the pod cannot be released"]),
    ("gpu-slow-start", "drain n1", 0, ["about 20 min"]),
    (
        "osd-two-per-node",
        "drain n1 --allow-outage ns/rook-ceph",
        1,
        ["stays down until that node returns", "the budget rook-ceph-osd wants 2"],
    ),
    ("accepted-db", "drain old0 --allow-outage db -o markdown", 0, ["That is accepted", "!Nobody notices"]),
    ("accepted-db", "what-if drain old0 --allow-outage db", 0, ["accepted outage", "!Nobody notices"]),
    ("webhooks-refused", "what-if drain n0", 1, ["n0: unknown", "may not be listed", "!Nobody notices"]),
    ("service-unreadable", "what-if drain n0", 1, ["n0: unknown", "cannot be read", "!Nobody notices"]),
    ("secret-gone", REPLACE, 1, ["the Secret api-env-v7 does not exist"]),
    ("image-never-pulled", REPLACE, 1, ["is never pulled"]),
    ("force-detach-clock", "what-if lose n1 --deleted", 1, ["down for 8 min", "out-of-service"]),
    ("claim-terminating", DRAIN, 1, ["destroys the data", "to Retain first"]),
    ("karpenter-tolerates-all", REPLACE, 1, ["2 -> 2 0", "dies with its node"]),
    ("karpenter-daemon-do-not-disrupt", REPLACE, 1, ["after 0 of 2 nodes"]),
    ("karpenter-duration", REPLACE, 0, ["ok (2 moved)"]),
    ("karpenter-local-traffic", REPLACE, 1, ["is left with no target"]),
    ("alb-no-gate", "drain n1", 0, ["direct target with no readiness gate", "a preStop sleep of 5 s"]),
    ("pod-security-user-namespace", DRAIN, 0, ["n1: ok"]),
    ("yaml-inf", "what-if drain -l pool=inf", 1, ["drain n1, n2"]),
    ("primary-label-budget", DRAIN, 1, ["role=master, so switch over first", "!at its limit"]),
    ("singleton-redis", "what-if drain old0", 1, ["Cure: Empty the nodes", "give --trust", "!Run 2"]),
    ("singleton-redis", "what-if drain old0 --trust default/Deployment/redis", 1, ["Or: Run 2 replicas"]),
    ("metrics-singleton", "what-if drain old0", 0, ["Nobody notices", "!Run 2"]),
    ("page-mixed", "explain shop/both-0", 0, ["in node-a1 by shop/noisy-0, shop/"]),
    ("page-dated", "explain shop/web-new", 0, ["Terminating, and blocking", "!Stuck"]),
    ("thirty-on-three", f"{REPLACE} --new-node CPU=2", 2, ["CPU"]),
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
    wrong = [phrase for phrase in phrases if (phrase.removeprefix("!") in text) == phrase.startswith("!")]
    assert (done.returncode, wrong) == (status, []), text
