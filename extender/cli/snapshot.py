"""The snapshot command. It only reads."""

import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from extender.cache.cluster import Cache
from extender.cli.options import ReportOptions
from extender.cli.progress import progress, warn
from extender.inputs.export import cut_down
from extender.inputs.files import Item
from extender.inputs.manifests import OUR_GROUP
from extender.inputs.snapshot import FORMAT, RECORD_KIND, Record
from extender.model.errors import InputError
from extender.model.kinds import KINDS, RESOURCE_OF, kind_named
from extender.operations.listing import from_cluster
from extender.readers.decoding import decode_any
from extender.telemetry.timestamps import timestamp


def _write(items: Iterator[Item], refused: dict[str, str], file: IO[bytes]) -> list[str]:
    """One object to a line. Returns the resources that were refused, which is known once all are read."""
    taken_at = timestamp()
    counts = Counter[str]()
    file.write(b'{"apiVersion":"v1","kind":"List","items":[\n')
    for item in items:
        counts[item.kind] += 1
        kept = cut_down(kind_named(item.kind), decode_any(item.data))
        file.write(msgspec.json.encode(kept) + b",\n")
    lacking = [RESOURCE_OF[kind] for kind in refused]
    listed = [resource for resource in KINDS if resource not in lacking]
    record = Record(taken_at, listed, lacking, FORMAT, dict(counts))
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


def run(options: ReportOptions, path: str) -> int:
    cache = Cache()
    try:
        is_stream = path == "-" or (Path(path).exists() and not Path(path).is_file())
        with (
            _streaming(path) if is_stream else _replacing(Path(path).resolve()) as file,
            progress("Loading the cluster") as show,
        ):
            lacking = _write(
                from_cluster(cache, options.connect(), KINDS, show), cache.objects.withheld, file
            )
    except OSError as error:
        raise InputError(f"{'standard output' if path == '-' else path}: {error.strerror}") from None
    if lacking:
        warn(f"{', '.join(lacking)} may not be listed. The snapshot says so")
    return 0
