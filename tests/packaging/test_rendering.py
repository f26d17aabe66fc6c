"""The chart as GitOps tools render it: with no cluster, and a version that may be vague."""

import subprocess

import pytest
import yaml

from extender.forecast.scenario import Scenario
from extender.inputs.manifests import read_manifests
from extender.reports.forecasts.resilience import Survey, apply_for_good
from extender.runtime.version_skew import is_supported
from extender.simulator.placeholders import PRIORITY_CLASS
from manifests import generate
from tests.harness import build, tools
from tests.harness.in_process import READER, as_items, simulator_of
from tests.harness.processes import clean_environment

DIGEST = "sha256:" + "ab" * 32


@pytest.fixture
def helm(tmp_path):
    def run(*flags):
        words = [
            tools.helm(),
            "template",
            tools.ROOT / "manifests/chart",
            f"--kubeconfig={tmp_path / 'none'}",
            *flags,
        ]
        return subprocess.run(
            words, capture_output=True, text=True, env=clean_environment(HOME=str(tmp_path))
        )

    return run


def of_kind(done, kind):
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.safe_load_all(done.stdout) if each and each["kind"] == kind]


def template(done):
    return of_kind(done, "Deployment")[0]["spec"]["template"]


@pytest.mark.parametrize(
    ("flags", "tag", "probe"),
    [
        (["--kube-version=1.34"], "v1.34.0", "/readyz"),
        (["--kube-version=v1.31.4-gke.100"], "v1.31.4", "/readyz"),
        (["--kube-version=1.30.2+k3s1"], "v1.30.2", "/healthz"),
        (["--kube-version=1.29"], "v1.29.0", "/healthz"),
        (["--kube-version=1.31", "--set=scheduler.image.tag=v1.30.9"], "v1.30.9", "/healthz"),
        (["--set=scheduler.image.tag=own"], "own", "/healthz"),
    ],
)
def test_every_version_gives_a_real_tag_and_a_probe_that_it_serves(helm, flags, tag, probe):
    spec = template(helm(*flags))["spec"]
    (scheduler,) = spec["containers"]
    assert (scheduler["image"].rpartition(":")[2], scheduler["readinessProbe"]["httpGet"]["path"]) == (
        tag,
        probe,
    )
    assert f"--scheduler-version={tag}" in spec["initContainers"][0]["args"]


@pytest.mark.parametrize(
    ("scheduler", "supported"),
    [("v1.34.0", True), ("v1.33.9", True), ("v1.32.1", False), ("v1.35.0", False), ("own", True)],
)
def test_the_scheduler_may_be_one_version_behind(scheduler, supported):
    assert is_supported(scheduler, "v1.34.3-eks-1") == supported


def test_two_renderings_are_the_same_and_take_the_pod_values(helm):
    flags = [
        "--set=podLabels.team=a,podAnnotations.note=b,repair.enabled=true",
        f"--set=image.digest={DIGEST}",
    ]
    first = helm(*flags)
    assert first.stdout == helm(*flags).stdout
    metadata, spec = template(first)["metadata"], template(first)["spec"]
    assert (metadata["labels"]["team"], metadata["annotations"]["note"]) == ("a", "b")
    assert spec["initContainers"][0]["image"] == f"affinity-extender@{DIGEST}"
    assert spec["securityContext"]["runAsUser"] == 65532


@pytest.mark.parametrize(
    "flag", ["--api-versions=security.openshift.io/v1", "--set=podSecurityContext.runAsUser=null"]
)
def test_openshift_gets_no_fixed_user(helm, flag):
    context = template(helm(flag))["spec"]["securityContext"]
    assert ("runAsUser" in context, context["runAsNonRoot"]) == (False, True)


@pytest.mark.parametrize(
    ("values", "verbs"),
    [
        ("replicas=2", set()),
        ("keepSpread.enabled=true", {"patch"}),
        ("askForNodes.enabled=true", {"create", "delete", "patch"}),
    ],
)
def test_each_feature_brings_its_own_rights(helm, values, verbs):
    rules = [
        rule
        for role in of_kind(helm(f"--set={values}"), "ClusterRole")
        if role["metadata"]["name"] == "affinity-extender"
        for rule in role["rules"]
    ]
    assert {verb for rule in rules if "pods" in rule["resources"] for verb in rule["verbs"]} == {
        "get",
        "list",
        "watch",
    } | verbs
    assert ("watch mode promises" in helm(f"--set={values},mode=watch").stderr) == bool(verbs)


def test_the_chart_has_the_placeholders_class(helm):
    assert PRIORITY_CLASS in of_kind(helm("--set=askForNodes.enabled=true"), "PriorityClass")


def test_our_own_replicas_survive_any_zone(helm):
    done = helm()
    lopsided = [build.node(f"a{i}", "a") for i in range(5)] + [build.node("b0", "b", cpu="8")]
    simulator = simulator_of([*lopsided, *of_kind(done, "PriorityClass")])
    workloads = read_manifests(as_items(of_kind(done, "Deployment")), "default", READER).workloads
    assert apply_for_good(simulator, Scenario(manifests=workloads)) == []
    report = Survey(simulator, bool).report()
    assert [(each.ready, each.verdict) for each in report.workloads] == [(2, "dip")]


def test_the_kustomize_files_are_those_that_the_chart_gives():
    wanted = generate.generated()
    assert {path: (generate.FOLDER / path).read_text() for path in wanted} == wanted, "run `make manifests`"
