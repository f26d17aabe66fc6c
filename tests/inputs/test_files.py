"""Snapshots, manifests and policies as people really have them."""

import importlib
import json
import pkgutil
import typing
from contextlib import suppress

import msgspec
import pytest
import yaml
from hypothesis import given

import extender
from extender.cache.cluster import Cache
from extender.inputs.files import load_policy, read_items
from extender.inputs.manifests import read_manifests
from extender.inputs.snapshot import fill, lacking_namespaces
from extender.model.errors import InputError
from extender.readers.parts.decoding import Wire
from extender.readers.parts.yaml_text import FLAGS, NUMBERS
from tests.harness.build import known, listing, namespace, nodes, rules, term, weighted, workload
from tests.harness.fuzz import damaged
from tests.harness.in_process import READER, cache_of

PODS = [
    known("a", "web", on="n0", priority=7, apart=[term("web"), weighted(5, term("db"))]),
    known("b", "db"),
]
ITEMS = [namespace("default", note="café"), *nodes(2, unschedulable=True), *PODS]
JSON, YAML = (
    json.dumps(listing(ITEMS), indent=2, ensure_ascii=False),
    yaml.safe_dump(listing(ITEMS), allow_unicode=True),
)
LOG = "==== START logs for {0} ====\n{{not: [json\n==== END logs for {0} ====\n".format(
    "container c of pod a/b"
)
TYPED_LISTS = [
    {
        "apiVersion": "v1",
        "kind": f"{kind}List",
        "items": [{k: v for k, v in item.items() if k != "kind"} for item in ITEMS if item["kind"] == kind],
    }
    for kind in ("Namespace", "Node", "Event", "Pod")
]
OTHERS = [
    {"kind": "ConfigMap"},
    {"apiVersion": "longhorn.io/v1", "kind": "Node", "metadata": {"name": "other"}},
]


def load(*paths):
    cache = Cache()
    problems = fill(cache, read_items(map(str, paths)), READER)
    return cache, [problem.message for problem in problems]


def content(cache):
    nodes = {name: (node.labels, node.cordoned) for name, node in cache.topology.nodes.items()}
    return cache.pods, nodes, cache.namespaces


FORMS = {
    "json": JSON,
    "yaml": YAML,
    "documents": "# note\n---\n\n---\n# nothing\n---\n" + yaml.safe_dump_all(ITEMS) + "---\n",
    "json documents": "\n---\n".join(map(json.dumps, ITEMS)),
    "flow yaml": yaml.safe_dump(listing(ITEMS), default_flow_style=True),
    "json lines": "\n".join(map(json.dumps, ITEMS)) + "\n\n",
    "whole numbers with a point": JSON.replace('"weight": 5', '"weight": 5.0'),
    "the same in yaml": YAML.replace("weight: 5", "weight: 5.0"),
    "array": json.dumps(ITEMS),
    "pods first": json.dumps(ITEMS[::-1]),
    "other kinds": json.dumps(listing(OTHERS + ITEMS)),
    "dump": "".join(json.dumps(each, indent=4) + "\n" + LOG for each in TYPED_LISTS),
    "yaml dump": "".join(yaml.safe_dump(each) + LOG for each in TYPED_LISTS),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cluster(write, form, newline, encoding):
    cache, problems = load(write(FORMS[form].replace("\n", newline).encode(encoding)))
    assert (content(cache), problems) == (content(cache_of(ITEMS)), [])


def test_several_files_and_directories(write):
    first = write(ITEMS[:2], "first.txt")
    directory = write(yaml.safe_dump(ITEMS[2]), "dump/node.yml").parent
    write(PODS, "dump/default/pods.json")
    write("not: [yaml", "dump/default/a/logs.txt")
    assert content(load(first, directory)[0]) == content(cache_of(ITEMS))


def test_a_typed_pod_gets_a_uid_and_a_namespace_and_keeps_its_labels_as_typed(write):
    labels = "{rev: 1.10, on: yes, weight: 010, day: 2026-01-01, none: }"
    text = f"kind: Pod\nmetadata:\n  name: 007\n  labels: {labels}\n"
    cache, _ = load(write(f"{text}---\n{text.replace('007', 'other')}"))
    pod = cache.find("default", "007")
    assert pod.labels == {"rev": "1.10", "on": "yes", "weight": "010", "day": "2026-01-01", "none": ""}
    assert len(cache.pods) == 2


def test_a_json_number_as_a_label_is_kept_as_typed_and_reported(write):
    cache, problems = load(write('{"kind": "Node", "metadata": {"name": "n", "labels": {"rev": 1.10}}}'))
    assert cache.topology.nodes["n"].labels == {"rev": "1.10"}
    assert "snapshot.json: Node n: metadata.labels.rev" in problems[0]


def test_anchors_and_merges(write):
    cache, _ = load(
        write(
            "- {kind: Node, metadata: {name: a, labels: &l {x: 1.0, y: &v 2}}}\n"
            "- {kind: Node, metadata: {name: b, labels: {<<: *l, x: *v}}}"
        )
    )
    assert cache.topology.nodes["b"].labels == {"x": "2", "y": "2"}


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 30)
)
TOWER = "a0: &a0 x\n" + "".join(f"a{i}: &a{i} {'[' * 50}*a{i - 1}{']' * 50}\n" for i in range(1, 50))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (JSON[:-40], "not valid JSON"),
        ("kind: Pod\n  name: x\n", "line 2: not valid YAML"),
        (
            "affinity: {podAffinity: {a: b}}\naffinity: {}",
            "line 2: the key 'affinity' is given twice, which would lose",
        ),
        ("podAffinity: {topologyKey: a, topologyKey: b}", "would lose a rule"),
        ("kind: Pod\nmetadata: {name: {{ .Name }}}", "unrendered template"),
        ("NAME READY\nweb-0 1/1", "object 1: expected a Kubernetes object"),
        ("kind: Node\nmetadata: {name: a}\n---\nmetadata: {}", "object 2: kind: missing"),
        ("kind: pod", "did you mean Pod?"),
        ("kind: Node\nmetadata: {}", "Node, object 1: metadata.name"),
        (json.dumps([known("a"), known("b", uid="a")]), "default/b has the same UID as default/a"),
        (b"kind: \xe9", "save the file as UTF-8"),
        ("[" * 100_000, "nested"),
        ("a: " + "[" * 100_000, "nest"),
        ("a: " + "[" * 101 + "]" * 101, "nested more than 100"),
        ("a: &a [*a]", "no complete anchor"),
        (BOMB, "aliases expand beyond the limit"),
        (TOWER, "nested more than 100"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_an_unreadable_file_is_named_with_the_cause(write, text, named):
    with pytest.raises(InputError, match=r"snapshot\.json: ") as error:
        load(write(text))
    assert named in str(error.value)


def test_missing_namespaces_are_noticed_only_when_a_selector_needs_them():
    def lacking(selector):
        return lacking_namespaces(
            cache_of([known("a", ns="shop", near=[term("db", namespaceSelector=selector)])])
        )

    assert "missing: shop" in lacking({"matchLabels": {"team": "a"}})
    assert lacking({}) == lacking({"matchLabels": {"kubernetes.io/metadata.name": "shop"}}) == ""


POLICY = [
    {
        "name": "a",
        "podSelector": {"matchLabels": {"a": "b"}},
        "rules": rules(apart=[term("b", maxPerDomain=2)]),
    }
]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "write [] for none"),
        ("name: a", "expected a list"),
        ("- {name: a}", "missing required field 'rules'"),
        ("- {name: a, rules: {}, podSelecter: {}}", "did you mean podSelector?"),
        (json.dumps(POLICY * 2), "a is given twice"),
        (json.dumps(POLICY).replace("2", '"two"'), "[a].rules.podAntiAffinity."),
    ],
)
def test_a_bad_policy_names_its_field(write, text, named):
    with pytest.raises(InputError, match=r"policy\.yaml: ") as error:
        load_policy(str(write(text, "policy.yaml")))
    assert named in str(error.value)


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
@pytest.mark.parametrize(
    ("valid", "reader"),
    [
        (listing(ITEMS), load),
        (POLICY, lambda path: load_policy(str(path))),
        (
            workload("Deployment", PODS[0], 3, strategy={"rollingUpdate": {"maxSurge": "10%"}}),
            lambda path: read_manifests(read_items([str(path)]), "default", READER),
        ),
    ],
    ids=["snapshot", "policy", "manifest"],
)
def test_a_damaged_file_is_read_or_refused_and_nothing_else(write, valid, reader, dump):
    read = []

    @given(damaged(valid, dump))
    def check(data):
        read.append(False)
        with suppress(InputError):
            reader(write(data))
            read[-1] = True

    check()
    assert set(read) == {True, False}


def test_a_repeated_key_and_an_impossible_kind_are_warned_of(write):
    text = (
        "kind: Service\nmetadata: {labels: {a: b, a: c}}\n---\nkind: Node\nmetadata: {name: a, name: "
        "b}\n---\nkind: \uff30od\n"
    )
    cache, warnings = Cache(), []
    fill(cache, read_items([str(write(text))], warnings.append), READER)
    assert list(cache.topology.nodes) == ["b"]
    assert [each.split(": ")[1] for each in warnings] == ["line 2", "line 5", "object 3 is skipped"]


def test_yaml_that_mentions_a_dumps_marker_is_not_a_dump(write):
    text = (
        "kind: Node\napiVersion: v1\nmetadata:\n  name: a\n  annotations: {note: '==== START logs for x "
        "===='}\n"
    )
    assert list(load(write(text))[0].topology.nodes) == ["a"]


def test_a_dumps_logs_may_hold_any_bytes(write):
    assert content(load(write(FORMS["dump"].encode().replace(b"not:", b"\xff\xfe")))[0]) == content(
        cache_of(ITEMS)
    )


def test_every_number_and_flag_that_a_reader_takes_is_one_in_yaml():
    """A field that is added to a reader, and not to these lists, would stay text."""
    for module in pkgutil.walk_packages(extender.__path__, "extender."):
        if module.name != "extender.__main__":
            importlib.import_module(module.name)
    wires = [Wire]
    for wire in wires:
        wires += wire.__subclasses__()
    numbers, flags = set(), set()
    for field in (field for wire in wires for field in msgspec.structs.fields(wire)):
        types = set(typing.get_args(field.type) or [field.type]) - {type(None)}
        if types == {int}:
            numbers.add(field.encode_name)
        elif types == {bool}:
            flags.add(field.encode_name)
    only_json = {"code", "retryAfterSeconds", "dryRun", "line", "resizeInfeasible"}
    only_json |= {"hasEmptyDir", "hasHostPath", "hasRestrictedVolume"}
    assert (numbers - NUMBERS - only_json, flags - FLAGS - only_json) == (set(), set())


@pytest.mark.parametrize("text", ["inf", "infinity", ".5", "1e3", "on"])
def test_a_label_in_a_list_of_kubectls_layout_stays_as_it_was_typed(write, text):
    node = f"- apiVersion: v1\n  kind: Node\n  metadata:\n    labels:\n      pool:\t{text}\n    name: n\n"
    path = write(f"apiVersion: v1\nitems:\n{node}kind: List\n", "nodes.yaml")
    (item,) = read_items([str(path)])
    assert msgspec.json.decode(item.data)["metadata"]["labels"] == {"pool": text}
