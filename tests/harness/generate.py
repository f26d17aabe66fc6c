"""Random objects from a small vocabulary, so that rules collide often."""

import random

from tests.harness import build

NAMESPACES = ["default", "shop", "data"]
NODES = [f"n{i}" for i in range(6)]
_LABELS = {"app": ["web", "db", "cache"], "tier": ["front", "back"]}
_KEYS = [build.HOST, build.ZONE, "example.com/rack"]


class Generator(random.Random):
    """`wide` adds the annotation's rules. `negations` allows the namespaceSelectors that 1.34 misreads."""

    def __init__(self, seed, wide=True, negations=True):
        super().__init__(seed)
        self.wide, self.negations = wide, negations

    def chance(self, probability):
        return self.random() < probability

    def namespace(self, name):
        return build.namespace(name, **({"team": self.choice("ab")} if self.chance(0.8) else {}))

    def node(self, name):
        values = {
            build.HOST: [name, name, name, "shared"],
            build.ZONE: ["a", "b", ""],
            _KEYS[2]: ["r1", "r2"],
        }
        node = build.node(name)
        node["metadata"]["labels"] = {key: self.choice(values[key]) for key in _KEYS if self.chance(0.85)}
        return node

    def selector(self, labels, negations=True):
        key = self.choice(list(labels))
        if self.chance(0.5):
            return {"matchLabels": {key: self.choice(labels[key])} if self.chance(0.85) else {}}
        operator = self.choice(["In", "Exists", *["NotIn", "DoesNotExist"] * negations])
        values = {"values": self.sample(labels[key], self.randint(1, 2))} if "In" in operator else {}
        return {"matchExpressions": [{"key": key, "operator": operator} | values]}

    def term(self, wide):
        term = build.term(self.selector(_LABELS) if self.chance(0.95) else None, self.choice(_KEYS))
        if self.chance(0.25):
            term["namespaces"] = self.sample(NAMESPACES, self.randint(1, 2))
        if self.chance(0.3):
            term["namespaceSelector"] = self.selector({"team": ["a", "b"]}, self.negations)
        if wide and self.chance(0.3):
            term["ignoreTerminating"] = True
        if wide and self.chance(0.2):
            term[self.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["tier"]
        return term

    def rules(self, wide):
        def some(probability, fields=({},)):
            return [
                self.term(wide) | (self.choice(fields) if wide else {})
                for _ in range(2)
                if self.chance(probability)
            ]

        def preferred():
            strict = {"strict": True} if wide and self.chance(0.3) else {}
            return [build.weighted(self.randint(1, 100), term, **strict) for term in some(0.2)]

        counts = [
            {},
            {"minPerDomain": 1},
            {"minPerDomain": 2},
            {"match": "all"},
            {"match": "all", "minPerDomain": 2},
        ]
        caps = [{}, *({"maxPerDomain": limit} for limit in (0, 1, 2, 3, "34%", "50%"))]
        return build.rules(some(0.15, counts) + preferred(), some(0.2, caps) + preferred())

    def pod(self, name, on=None, ns=None, **options):
        labels = {key: self.choice(values) for key, values in _LABELS.items() if self.chance(0.8)}
        extra = self.rules(True) if self.wide and self.chance(0.5) else None
        namespace = ns or self.choice(NAMESPACES + ["default"] * 2)
        return build.pod(
            name, on=on, ns=namespace, labels=labels, extra=extra, affinity=self.rules(False), **options
        )

    def policy(self):
        return [
            {"name": f"p{i}", "podSelector": self.selector(_LABELS), "rules": self.rules(True)}
            | ({"namespaceSelector": self.selector({"team": ["a", "b"]})} if self.chance(0.5) else {})
            for i in range(self.randint(0, 2))
        ]
