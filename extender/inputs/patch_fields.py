"""Refuses a patch with a field that its kind does not have. Such a patch would change nothing, in silence."""

import re
from difflib import get_close_matches
from typing import Any

from extender.model.errors import field_error, join
from extender.model.kinds import kind_named


def _check(value: Any, type_name: str, path: str) -> None:
    from kubernetes import client  # It takes half a second to import.

    element = re.fullmatch(r"[Ll]ist\[(.*)\]", type_name)
    if element and isinstance(value, list):
        for position, entry in enumerate(value):
            _check(entry, element[1], f"{path}[{position}]")
    model = getattr(client, type_name, None)
    if model is None or not isinstance(value, dict):
        return
    types = {name: model.openapi_types[attribute] for attribute, name in model.attribute_map.items()}
    for name, inner in value.items():
        if name in types:
            _check(inner, types[name], join(path, name))
        elif not name.startswith("$"):
            hint = "".join(f" (did you mean {meant}?)" for meant in get_close_matches(name, types, 1))
            raise field_error(join(path, name), f"unknown field{hint}")


def check_patch_fields(kind: str, patch: Any) -> None:
    version = kind_named(kind).group_version.rpartition("/")[2]
    _check(patch, f"{version.upper()}{kind}", "")
