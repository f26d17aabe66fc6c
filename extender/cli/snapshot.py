"""The snapshot command. It only reads."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from shutil import copyfileobj
from typing import IO

import msgspec

from extender.cache.cluster import Cache
from extender.cli.options import ReportOptions
from extender.cli.progress import progress, warn
from extender.inputs.export import cut_down
from extender.inputs.files import Item
from extender.inputs.snapshot import RECORD_GROUP, RECORD_KIND, Record
from extender.model.errors import InputError
from extender.model.kinds import KINDS, RESOURCE_OF
from extender.readers.decoding import decode_any
from extender.runtime.listing import from_cluster
from extender.telemetry.timestamps import timestamp


def _write(items: Iterator[Item], refused: dict[str, str], file: IO[bytes]) -> list[str]:
    """One object to a line. Returns the resources that were refused, which is known once all are read."""
    taken_at = timestamp()
    file.write(b'{"apiVersion":"v1","kind":"List","items":[\n')
    for item in items:
        file.write(
            msgspec.json.encode(cut_down(KINDS[RESOURCE_OF[item.kind]], decode_any(item.data))) + b",\n"
        )
    lacking = [RESOURCE_OF[kind] for kind in refused]
    record = Record(taken_at, [each for each in KINDS if each not in lacking], lacking)
    about = {"apiVersion": f"{RECORD_GROUP}/v1", "kind": RECORD_KIND, "metadata": {"name": "snapshot"}}
    file.write(msgspec.json.encode(about | msgspec.to_builtins(record)) + b"\n]}\n")
    return lacking


def run(options: ReportOptions, path: str) -> int:
    """Nothing is written until every list has ended, so a failure leaves an earlier file whole."""
    cache = Cache()
    with tempfile.TemporaryFile() as whole:
        with progress("Loading the cluster") as show:
            lacking = _write(
                from_cluster(cache, options.connect(), KINDS, show), cache.objects.withheld, whole
            )
        whole.seek(0)
        try:
            if path == "-":
                copyfileobj(whole, sys.stdout.buffer)
            else:
                with Path(path).open("wb") as file:
                    copyfileobj(whole, file)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
    if lacking:
        warn(f"{', '.join(lacking)} may not be listed. The snapshot says so")
    return 0
