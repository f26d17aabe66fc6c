"""Writes a snapshot, so that a failure on the way loses nothing."""

import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec

from extender.cache.objects import Objects
from extender.inputs.export import cut_down
from extender.inputs.files import Item
from extender.inputs.manifests import OUR_GROUP
from extender.inputs.snapshot import FORMAT, RECORD_KIND, SnapshotRecord
from extender.model.durations import timestamp_of
from extender.model.kinds import CONTROLLER_KINDS, KINDS, NAMED, RESOURCE_OF, kind_named
from extender.readers.kinds.references import MISSING, references
from extender.readers.parts.decoding import decode_any


def _note_missing(kept: dict[str, Any], given: dict[str, Any], names: Objects) -> None:
    """Of what a template names, only what is missing is kept."""
    namespace = given["metadata"]["namespace"]
    named = references(given["spec"]["template"]["spec"])
    missing = [f"{kind}/{name}" for kind, name in named if names.lacks(kind, (namespace, name))]
    if missing:
        kept["spec"]["template"]["metadata"]["annotations"][MISSING] = ",".join(missing)


def write_snapshot(items: Iterator[Item], objects: Objects, file: IO[bytes]) -> list[str]:
    """One object to a line. `objects` has the names, and learns what is refused as the items are read.

    Returns the resources that were refused.
    """
    taken_at = timestamp_of(int(time.time()))
    counts = Counter[str]()
    file.write(b'{"apiVersion":"v1","kind":"List","items":[\n')
    for item in items:
        counts[item.kind] += 1
        given = decode_any(item.data)
        kept = cut_down(kind_named(item.kind), given)
        if item.kind in CONTROLLER_KINDS and given["spec"].get("template"):
            _note_missing(kept, given, objects)
        file.write(msgspec.json.encode(kept) + b",\n")
    lacking = [RESOURCE_OF[kind] for kind in objects.withheld]
    record = SnapshotRecord(
        taken_at=taken_at,
        listed=[resource for resource in KINDS if resource not in lacking],
        refused=lacking,
        checked=[resource for resource, kind in NAMED.items() if kind.name in objects.checked],
        format=FORMAT,
        counts=dict(counts),
    )
    about = {"apiVersion": f"{OUR_GROUP}/v1", "kind": RECORD_KIND, "metadata": {"name": "snapshot"}}
    file.write(msgspec.json.encode(about | msgspec.to_builtins(record)) + b"\n]}\n")
    return lacking


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """The old file stays whole until the new one is on the disk."""
    beside = path.with_name(f".{path.name[:200]}.{os.getpid()}.tmp")
    try:
        with beside.open("xb") as file:
            if path.exists():
                shutil.copymode(path, beside)
            yield file
            file.flush()
            os.fsync(file.fileno())
        beside.replace(path)
    finally:
        beside.unlink(missing_ok=True)


@contextmanager
def _streaming(path: str) -> Iterator[IO[bytes]]:
    """For standard output, a pipe or a device. Nothing reaches it until every list has ended."""
    with tempfile.TemporaryFile() as whole:
        yield whole
        whole.seek(0)
        with open(sys.stdout.fileno() if path == "-" else path, "wb", closefd=path != "-") as stream:
            shutil.copyfileobj(whole, stream)


def snapshot_output(path: str) -> AbstractContextManager[IO[bytes]]:
    """`-` is standard output."""
    if path == "-" or (Path(path).exists() and not Path(path).is_file()):
        return _streaming(path)
    return _replacing(Path(path).resolve())
