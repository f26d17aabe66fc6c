"""The image that the Dockerfile builds. tests/nodes/test_chart.py runs it."""

import json
import tarfile

from tests.harness import images


def test_the_image_runs_without_root_and_holds_no_source():
    with tarfile.open(images.archive(images.EXTENDER)) as archive:
        (manifest,) = json.load(archive.extractfile("manifest.json"))
        config = json.load(archive.extractfile(manifest["Config"]))["config"]
        with tarfile.open(fileobj=archive.extractfile(manifest["Layers"][-1])) as layer:
            names = layer.getnames()
    assert (config["User"], config["Entrypoint"]) == ("65532:65532", ["affinity-extender"])
    assert any(name.endswith("extender/web/static/page.js") for name in names)
    assert [name for name in names if name.startswith("source") or name.endswith("bin/pip")] == []
