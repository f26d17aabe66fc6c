"""The quick way through a List gives what the exact reader gives."""

import random

import msgspec
import pytest
import yaml

from extender.inputs import yaml_lists
from extender.model.errors import InputError
from extender.readers.yaml_text import yaml_documents
from tests.harness.build import READY, ZONE, listing, node, pod, term

SCALARS = [
    *(
        "1.10",
        "010",
        "0x10",
        "+5",
        "-0",
        "-1",
        "5",
        "5.0",
        ".5",
        "5.",
        "1e3",
        "1_000",
        "9" * 25,
        "2026-01-01",
    ),
    *("true", "True", "yes", "off", "null", "NULL", "~", "", "''", '"5"', "'true'", '"yes"', "'~'", '"null"'),
    *(
        "!!str 5",
        "!!str",
        "&a 5",
        "*a",
        "'*'",
        "[1, no, ~]",
        "{on: 1, b: }",
        "é😀",
        '"\\t\\u00e9\\e"',
        "a # b",
    ),
    *("'it''s'", "a: b", "[1", '"open', "{{ x }}", "|-", ">", "a\tb", "? a", "- a"),
]
KEYS = ["rev", "weight", "replicas", "readOnly", "values", "labels", "matchLabels", "name", "<<", "1", "null"]
SCRIPT = "#!/bin/sh\n\n- a: b\n  echo 'it' \"is\"\n"
ITEMS = [
    node("n0", "a"),
    pod("p", "web", apart=[term("web", ZONE)], status=READY, priority=5, hostNetwork=True),
    pod("q", meta={"annotations": {"script": SCRIPT, "long": "word " * 40 + "end", "rev": "1.10"}}),
]
CLEAN = yaml.safe_dump(msgspec.json.decode(msgspec.json.encode(listing(ITEMS))))
CLEAN = CLEAN.replace("      rev:", "      block: |\n        one: 1\n\n          - two\n      rev:")


def outcome(read, text):
    warnings = []
    try:
        return msgspec.json.encode(list(read(text, warnings.append))), warnings
    except InputError as error:
        return str(error)


def quickly(text):
    return outcome(yaml_lists.documents_in, text)


def exactly(text):
    return outcome(lambda text, warn: yaml_documents(text, warn=warn), text)


def edited(rng):
    """As a person might leave it: with other values and keys, and lines that are doubled, gone or shifted."""
    lines = CLEAN.splitlines()
    for _ in range(rng.randint(1, 2)):
        position = rng.randrange(2, len(lines))
        line = lines[position]
        indent = line[: len(line) - len(line.lstrip())]
        choices = [
            [f"{line.partition(':')[0]}: {rng.choice(SCALARS)}"],
            [f"{indent}{rng.choice(KEYS)}: {rng.choice(SCALARS)}", line],
            [f"{indent}{rng.choice(KEYS)}:", f"{indent}- {rng.choice(SCALARS)}", line],
            [f"{indent}{rng.choice(KEYS)}:", f"{indent}  {rng.choice(KEYS)}: {rng.choice(SCALARS)}", line],
            [rng.choice(["", "# a note", "  # a note", "---", line]), line],
            rng.choice([[], [f" {line}"], [line[1:]], [f"{line}  "]]),
        ]
        lines[position : position + 1] = rng.choice(choices)
    return rng.choice(["\n", "\r\n"]).join([*lines, ""])


@pytest.mark.parametrize("seed", range(4))
def test_an_edited_list_gives_the_same_objects_warnings_and_errors_and_prints_nothing(seed, capfd):
    rng = random.Random(seed)
    for _ in range(1000):
        text = edited(rng)
        assert quickly(text) == exactly(text), text
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_no_item_that_kubectl_wrote_goes_the_slow_way(line_end, monkeypatch):
    slowly_read = []

    def noting(text, **options):
        slowly_read.append(text)
        return yaml_documents(text, **options)

    monkeypatch.setattr(yaml_lists, "yaml_documents", noting)
    text = CLEAN.replace("\n", line_end)
    assert quickly(text) == exactly(text)
    assert [text.split() for text in slowly_read] == [["apiVersion:", "v1", "items:", "[]", "kind:", "List"]]


def test_an_item_that_is_nested_too_deeply_is_refused():
    text = CLEAN.replace("- apiVersion", f"- deep: {'[' * 100_000}{']' * 100_000}\n  apiVersion", 1)
    assert quickly(text) == exactly(text)
    assert quickly(text).startswith("line 3: ")


def test_an_item_whose_json_is_far_longer_than_its_yaml_is_read():
    text = CLEAN.replace("- apiVersion", f"- flags: {{{','.join('abcdefghijklmnop')}}}\n- apiVersion", 1)
    assert quickly(text) == exactly(text)
