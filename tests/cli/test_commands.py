"""explain, violations and simulate, as typed."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import jsonschema
import pytest
import yaml

from extender import __version__
from tests.harness import tools
from tests.harness.build import known, namespace, node, nodes, pod, replicas, term
from tests.harness.extender import PROGRAM, command
from tests.harness.processes import clean_environment, free_port
from tests.harness.tools import ROOT

EXAMPLES = ROOT / "examples"
SHOP = f"--snapshot={EXAMPLES / 'cluster.yaml'}"


def test_explain_in_each_form():
    text = command("explain", "web-5", "-n", "shop", SHOP).stdout
    assert "in node-a1 by shop/web-0" in text
    assert "untolerated taint" in text
    assert text.startswith("The scheduler says: 0/6 nodes")
    assert "not judged" not in text
    assert command("explain", "deploy/web", "-nshop", SHOP).stdout == text
    assert "shop/web-5" in command("explain", "-A", SHOP).stdout
    assert "\x1b" not in text
    report = json.loads(command("explain", "shop/web-5", SHOP, "-o", "json").stdout)
    assert report == yaml.safe_load(command("explain", "pod/web-5", "-nshop", SHOP, "-oyaml").stdout)
    assert report["nodes"][0].keys() >= {"name", "allowed", "reason", "score", "blockers"}
    assert report["nodes"][0]["blockers"][0].keys() >= {"namespace", "name", "uid"}
    assert "5 of 6 nodes allowed" in command("explain", "-f", "-", SHOP, stdin=json.dumps(pod("new"))).stdout


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["-A"], ["cache-0", "cache-1"]),
        (["-n", "batch"], []),
        (["-A", f"--policy={EXAMPLES / 'policy.yaml'}"], ["cache-0", "cache-1"]),
    ],
)
def test_violations_exit_1_when_there_are_any(flags, names):
    done = command("violations", SHOP, "-ojson", *flags)
    assert ([each["pod"]["name"] for each in json.loads(done.stdout)["violations"]], done.returncode) == (
        names,
        bool(names),
    )


@pytest.mark.parametrize("example", sorted((EXAMPLES / "rules").iterdir()), ids=lambda path: path.name)
def test_every_example_fits_the_example_cluster(example):
    done = command("simulate", "-f", example, SHOP)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            ["-f", EXAMPLES / "stuck-rollout.yaml"],
            {"name": "gateway", "replicas": 5, "placeable": 5, "rolloutBlocked": True},
        ),
        (
            ["-f", EXAMPLES / "rules/max-per-domain.yaml", "--policy", EXAMPLES / "policy.yaml"],
            {"replicas": 12, "placeable": 10},
        ),
    ],
)
def test_simulate_gates(arguments, expected):
    done = command("simulate", *arguments, SHOP, "-ojson")
    assert done.returncode == 1
    assert json.loads(done.stdout)["workloads"][0].items() >= expected.items()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["explain", "web-5", "-A", SHOP], "give no POD"),
        (["explain", "sts/absent", SHOP], 'StatefulSet "absent" has no unfinished pod'),
        (["what-if", "drain", SHOP], "name a NODE"),
        (["what-if", "drain", "node-z", SHOP], "there is no node node-z"),
        (["what-if", "lose", "-l", "a in", SHOP], "selector: cannot read"),
        (["repair", "-A", "-l", "app=absent", SHOP], "no pod matches"),
        (["repair", "--apply", SHOP], "--apply needs a cluster"),
        (["explain", "web-5", SHOP], "there is one in shop"),
        (["explain", "-f", EXAMPLES / "rules", SHOP], "name one workload"),
        (["explain", "x", "--snapshot", EXAMPLES / "stuck-rollout.yaml"], "the snapshot has no nodes"),
        (["explain", "x", "--kubeconfig", EXAMPLES / "policy.yaml"], "kubeconfig"),
        (["simulate", SHOP], "--filename"),
        (["simulate", "-f", EXAMPLES / "bind.json", SHOP], "bind.json: object 1: kind: missing"),
        (["violations", "-o", "xml"], "xml"),
        (["explian"], "explian"),
    ],
)
def test_bad_usage_exits_2_with_one_line(arguments, named):
    done = command(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert named in done.stderr


def test_a_cluster_that_does_not_answer_is_one_line(write):
    server = f"http://127.0.0.1:{free_port()}"
    config = {
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
    }
    done = command("violations", f"--kubeconfig={write(json.dumps(config))}")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert f"no answer from the API server at {server}" in done.stderr


def test_a_terminal_gets_colour_and_progress_but_no_escapes_from_the_cluster(write):
    snapshot = write([*nodes(1), known("\x1b]0;title\x07", "db", on="n0"), known("p", apart=[term("db")])])
    ours, theirs = pty.openpty()
    words = [PROGRAM, "explain", "p", f"--snapshot={snapshot}"]
    subprocess.run(
        words, stdout=theirs, stderr=theirs, env=clean_environment(TERM="xterm", NO_COLOR=""), check=True
    )
    os.close(theirs)
    output = b""
    with open(ours, "rb", buffering=0) as screen, suppress(OSError):
        while chunk := screen.read(65536):
            output += chunk
    assert b"\x1b[31m" in output
    assert b"Reading the snapshot" in output
    assert rb"\x1b]0;title\x07" in output


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "extender", "explain", "--help"],
        capture_output=True,
        text=True,
    )
    assert "Usage: affinity-extender explain" in done.stdout
    assert not any(f" {name}\n" in done.stderr for name in ("kubernetes", "flask", "yaml", "gunicorn"))
    assert command("--version").stdout == f"affinity-extender {__version__}\n"


def test_shell_completion():
    assert "_AFFINITY_EXTENDER_COMPLETE" in command("completion", "bash").stdout
    done = command(
        _AFFINITY_EXTENDER_COMPLETE="bash_complete", COMP_WORDS="affinity-extender sim", COMP_CWORD="1"
    )
    assert done.stdout == "plain,simulate\n"


def test_what_if_and_repair_as_json():
    done = command("what-if", "drain", "node-a1", SHOP, "-ojson")
    (scenario,) = json.loads(done.stdout)["scenarios"]
    assert (done.returncode, scenario["name"], scenario["nodes"], scenario["ok"]) == (
        1,
        "node-a1",
        ["node-a1"],
        False,
    )
    moved = {
        "namespace": "shop",
        "name": "db-0",
        "node": "node-a1",
        "to": "node-a2",
        "reason": "",
        "outcome": "moves",
    }
    assert scenario["pods"][0].items() >= moved.items()
    assert command("what-if", "drain", "node-c2", SHOP).returncode == 0
    (move,) = json.loads(command("repair", "-A", SHOP, "-ojson").stdout)["moves"]
    assert (move["pod"]["name"], move["from"], move.keys()) == (
        "cache-0",
        "node-a2",
        {"pod", "from", "to", "mends"},
    )


def test_outputs_for_scripts_and_ci(monkeypatch):
    assert command("violations", "-nshop", SHOP, "-oname").stdout == "pod/cache-0\npod/cache-1\n"
    monkeypatch.chdir(ROOT)
    done = command("simulate", "-f", "examples/stuck-rollout.yaml", SHOP, "-ogithub")
    assert done.returncode == 1
    assert done.stdout.startswith(
        "::error file=examples/stuck-rollout.yaml,line=3,title=An update cannot roll out::"
    )
    log = json.loads(command("simulate", "-f", "examples/stuck-rollout.yaml", SHOP, "-osarif").stdout)
    jsonschema.validate(log, tools.sarif_schema())
    where = {"artifactLocation": {"uri": "examples/stuck-rollout.yaml"}, "region": {"startLine": 3}}
    results = [
        (each["ruleId"], each["locations"][0]["physicalLocation"]) for each in log["runs"][0]["results"]
    ]
    assert results == [("rollout-blocked", where), ("hint", where)]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(log | {"runs": [{}]}, tools.sarif_schema())


def test_json_escapes_what_could_steer_a_terminal(write):
    name = "caf\u00e9\x9b\u202e\x7f\U000e0001"
    text = command("explain", "-A", f"--snapshot={write([*nodes(1), known(name)])}", "-ojson").stdout
    assert text.replace("\n", "").isprintable()
    assert json.loads(text)["causes"][0]["pods"][0]["name"] == name


@pytest.mark.parametrize("change", ["a new node", "a taint that goes", "a namespace's label"])
def test_a_pending_pod_takes_the_room_that_a_manifest_opens(write, change):
    refused = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
    picky = [term("agent", namespaceSelector={"matchLabels": {"team": "a"}})]
    waiting = known("waiting", cpu="3", status=refused, priority=1, apart=picky)
    tainted = node("n1", cpu="4", taints=[{"key": "k", "effect": "NoSchedule"}])
    before, manifest = {
        "a new node": ([], node("n1", cpu="4")),
        "a taint that goes": ([tainted], node("n1", cpu="4", taints=[])),
        "a namespace's label": (
            [node("n1", cpu="4"), known("agent", "agent", on="n1", ns="other")],
            namespace("other", team="b"),
        ),
    }[change]
    cluster = [namespace("default"), namespace("other", team="a"), node("n0", cpu="4"), waiting, *before]
    snapshot = write([*cluster, *replicas(0, cpu="3", priority=1)])
    done = command(
        "what-if", "drain", "n0", "--snapshot", snapshot, "-f", write([manifest], "m.json"), "-ojson"
    )
    (scenario,) = json.loads(done.stdout)["scenarios"]
    assert (scenario["verdict"], [each["outcome"] for each in scenario["pods"]]) == ("not ok", ["stranded"])
