"""The snapshot command. It only reads."""

from extender.cache.cluster import Cache
from extender.cli.setup.options import ReportOptions
from extender.cli.text.progress import progress, warn
from extender.inputs.snapshot import fill
from extender.inputs.snapshot_file import snapshot_output, write_snapshot
from extender.model.errors import InputError
from extender.model.kinds import KINDS, NAMED
from extender.operations.listing import from_cluster


def run(options: ReportOptions, path: str) -> int:
    cache = Cache()
    try:
        with snapshot_output(path) as file, progress("Loading the cluster") as show:
            api = options.connect()
            fill(cache, from_cluster(cache, api, NAMED, show), options.reader, whole=False)
            lacking = write_snapshot(from_cluster(cache, api, KINDS, show), cache.objects, file)
    except OSError as error:
        raise InputError(f"{'standard output' if path == '-' else path}: {error.strerror}") from None
    if lacking:
        warn(f"{', '.join(lacking)} may not be listed. The snapshot says so")
    return 0
