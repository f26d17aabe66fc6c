"""Just enough protobuf to store pods as the API server does.

Appending to a message merges into it, so a clone is the model's bytes with its own fields after them.
"""

from typing import Any

from tests.harness.build import PREFERRED, REQUIRED

_MAGIC = b"k8s\0"


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, value: bytes | str | int) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _map(number: int, labels: dict[str, str]) -> bytes:
    return b"".join(_field(number, _field(1, key) + _field(2, value)) for key, value in labels.items())


def _term(term: dict[str, Any]) -> bytes:
    return _field(1, _map(1, term["labelSelector"]["matchLabels"])) + _field(3, term["topologyKey"])


def unwrap(stored: bytes) -> bytes:
    """The Pod inside etcd's envelope."""
    assert stored.startswith(_MAGIC)
    position = len(_MAGIC) + 2 + stored[len(_MAGIC) + 1] + 1  # Past the kind, and the tag of the content.
    length = shift = 0
    while True:
        length, shift, position = length | (stored[position] & 127) << shift, shift + 7, position + 1
        if stored[position - 1] < 128:
            return stored[position : position + length]


def clone(model: bytes, pod: dict[str, Any]) -> bytes:
    """With this pod's name, labels, annotations, owner, node and anti-affinity."""
    about, apart = pod["metadata"], pod["spec"].get("affinity", {}).get("podAntiAffinity", {})
    metadata = (
        _field(1, about["name"])
        + _field(3, about["namespace"])
        + _field(5, about["uid"])
        + _map(11, about["labels"])
        + _map(12, about.get("annotations", {}))
    )
    for owner in about["ownerReferences"]:
        fields = {1: owner["kind"], 3: owner["name"], 4: owner["uid"], 5: owner["apiVersion"], 6: 1}
        metadata += _field(13, b"".join(_field(*each) for each in fields.items()))
    terms = [_field(1, _term(each)) for each in apart.get(REQUIRED, ())]
    terms += [
        _field(2, _field(1, each["weight"]) + _field(2, _term(each["podAffinityTerm"])))
        for each in apart.get(PREFERRED, ())
    ]
    spec = _field(10, pod["spec"]["nodeName"]) + (_field(18, _field(3, b"".join(terms))) if terms else b"")
    content = model + _field(1, metadata) + _field(2, spec)
    return _MAGIC + _field(1, _field(1, "v1") + _field(2, "Pod")) + _field(2, content)
