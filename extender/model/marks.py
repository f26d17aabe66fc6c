"""Annotations that we set for autoscalers. A record beside them holds the values that were there before."""

import json
from collections.abc import Mapping
from typing import NamedTuple

Patch = dict[str, str | None]


class Marks(NamedTuple):
    record: str  # The annotation that says which of the others are ours.
    values: Mapping[str, str]

    def before(self, record: object) -> Patch:
        """What each mark of ours took the place of. A record that is no JSON object stands for them all."""
        if record is None:
            return {}
        try:
            earlier = json.loads(str(record))
        except (ValueError, RecursionError):
            earlier = None
        if not isinstance(earlier, dict):
            return dict.fromkeys(self.values)
        return {key: earlier[key] for key in self.values if key in earlier}

    def put_on(self, annotations: Mapping[str, str], *, overrides: bool) -> Patch:
        if self.record in annotations:
            return {}
        ours = {key: value for key, value in self.values.items() if annotations.get(key) != value}
        if not overrides:
            ours = {key: value for key, value in ours.items() if key not in annotations}
        return {**ours, self.record: json.dumps({key: annotations.get(key) for key in ours})}

    def taken_off(self, annotations: Mapping[str, str]) -> Patch:
        """A mark that someone has changed since is theirs."""
        if self.record not in annotations:
            return {}
        before = self.before(annotations[self.record])
        restored = {key: value for key, value in before.items() if annotations.get(key) == self.values[key]}
        return {**restored, self.record: None}
