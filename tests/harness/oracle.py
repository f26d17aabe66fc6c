"""The rules once more, as a plain scan over plain data. It shares no code with the product."""

import json
import math
from collections import Counter

from tests.harness.build import PREFERRED, REQUIRED, RULES

AFFINITY = "node(s) didn't match pod affinity rules"
ANTI = "node(s) didn't match pod anti-affinity rules"
EXISTING = "node(s) didn't satisfy existing pods anti-affinity rules"
MIN = "node(s) didn't have enough selected pods in their domain (minPerDomain)"
ALL = "node(s) didn't have every selected pod in their domain (match: all)"
MAX = "node(s) would exceed the pod's maxPerDomain"
EXISTING_MAX = "node(s) would exceed existing pods maxPerDomain"
STRICT = "node(s) weren't the best for the pod's strict preferences"
_ORDER = [AFFINITY, ANTI, EXISTING, MIN, ALL, MAX, EXISTING_MAX]


def matches(selector, labels):
    if selector is None:
        return False
    for each in selector.get("matchExpressions", []):
        operator = each["operator"]
        found = each["key"] in labels if "Exist" in operator else labels.get(each["key"]) in each["values"]
        if found != (operator in ("In", "Exists")):
            return False
    return all(labels.get(key) == value for key, value in selector.get("matchLabels", {}).items())


def _labels(item):
    return item["metadata"].get("labels", {})


def _leaving(pod):
    return "deletionTimestamp" in pod["metadata"]


class World:
    def __init__(self, items, policy=()):
        def by_name(kind):
            return {item["metadata"]["name"]: _labels(item) for item in items if item["kind"] == kind}

        self.nodes, self.namespaces, self.policy = by_name("Node"), by_name("Namespace"), policy
        pods = [item for item in items if item["kind"] == "Pod"]
        self.pods = [pod for pod in pods if pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")]
        self.counted = [pod for pod in self.pods if pod["spec"].get("nodeName") in self.nodes]
        self._domains = {}

    def _namespace(self, pod):
        name = pod["metadata"]["namespace"]
        return self.namespaces.get(name, {}) | {"kubernetes.io/metadata.name": name}

    def terms(self, pod, section, kind):
        """Pairs of an entry and whether it is from outside `spec.affinity`."""
        sources = [(pod["spec"].get("affinity", {}), False)]
        sources.append((json.loads(pod["metadata"].get("annotations", {}).get(RULES, "{}")), True))
        for entry in self.policy:
            if matches(entry.get("podSelector", {}), _labels(pod)) and matches(
                entry.get("namespaceSelector", {}), self._namespace(pod)
            ):
                sources.append((entry["rules"], True))
        return [(entry, extra) for rules, extra in sources for entry in rules.get(section, {}).get(kind, [])]

    def selects(self, term, extra, owner, pod):
        where = pod["metadata"]["namespace"]
        if not term.get("namespaces") and term.get("namespaceSelector") is None:
            reached = where == owner["metadata"]["namespace"]
        else:
            reached = where in term.get("namespaces", []) or matches(
                term.get("namespaceSelector"), self._namespace(pod)
            )
        for field, same in (("matchLabelKeys", True), ("mismatchLabelKeys", False)):
            for key in term.get(field, []) if extra else []:
                if key in _labels(owner) and (_labels(pod).get(key) == _labels(owner)[key]) != same:
                    return False
        if term.get("ignoreTerminating") and _leaving(pod):
            return False
        return reached and matches(term.get("labelSelector"), _labels(pod))

    def _domain(self, pod, key):
        return self.nodes[pod["spec"]["nodeName"]].get(key)

    def _beside(self, pod, node, key):
        if key not in self._domains:
            self._domains[key] = {}
            for other in self.counted:
                self._domains[key].setdefault(self._domain(other, key), []).append(other)
        domain = self.nodes[node].get(key)
        return [] if domain is None else self._others(pod, self._domains[key].get(domain, []))

    @staticmethod
    def _others(pod, pods):
        return [other for other in pods if other["metadata"]["uid"] != pod["metadata"]["uid"]]

    def _affinity(self, pod, node, terms, extra):
        def partner(other):
            return all(self.selects(term, extra, pod, other) for term in terms)

        for term in terms:
            key = term["topologyKey"]
            keyless = key not in self.nodes[node]
            here = filter(partner, self._beside(pod, node, key))
            if "minPerDomain" not in term and term.get("match") != "all" and any(here):
                continue
            here = list(filter(partner, self._beside(pod, node, key)))
            everywhere = list(filter(partner, self._others(pod, self.counted)))
            if "minPerDomain" in term:
                sizes = Counter(self._domain(other, key) for other in everywhere)
                largest = max((size for domain, size in sizes.items() if domain is not None), default=0)
                if keyless or len(here) < min(term["minPerDomain"], largest if partner(pod) else math.inf):
                    yield MIN
            if term.get("match") == "all":
                if keyless or len(here) < len(everywhere) or not (here or partner(pod)):
                    yield ALL
            elif "minPerDomain" not in term:
                keyed = [
                    o for o in everywhere for t in terms if self._domain(o, t["topologyKey"]) is not None
                ]
                if keyless or keyed or not partner(pod):
                    yield AFFINITY

    def _overfull(self, term, extra, owner, pod, node):
        def selected(pods):
            return sum(self.selects(term, extra, owner, other) for other in pods)

        limit = term["maxPerDomain"]
        if isinstance(limit, str):
            limit = (selected([pod, *self._others(pod, self.pods)]) * int(limit[:-1]) + 99) // 100
        key = term["topologyKey"]
        return key in self.nodes[node] and selected([pod, *self._beside(pod, node, key)]) > limit

    def own_reasons(self, pod, node):
        near = self.terms(pod, "podAffinity", REQUIRED)
        found = list(self._affinity(pod, node, [term for term, extra in near if not extra], False))
        found += [
            reason for term, extra in near if extra for reason in self._affinity(pod, node, [term], True)
        ]
        for term, extra in self.terms(pod, "podAntiAffinity", REQUIRED):
            if "maxPerDomain" in term:
                found += [MAX] * self._overfull(term, extra, pod, pod, node)
            elif any(self.selects(term, extra, pod, o) for o in self._beside(pod, node, term["topologyKey"])):
                found.append(ANTI)
        return found

    def _owned(self, pod, node, section, kind, keys=None):
        """The terms of the pods that share the term's domain with the node, and that select this pod."""
        for key in self.nodes[node] if keys is None else keys:
            for owner in self._beside(pod, node, key):
                for entry, extra in self.terms(owner, section, kind):
                    term = entry.get("podAffinityTerm", entry)
                    dormant = term.get("ignoreTerminating") and _leaving(owner)
                    if term["topologyKey"] == key and not dormant and self.selects(term, extra, owner, pod):
                        yield entry, extra, owner

    def reason(self, pod, node, keys=None):
        """Why the node is refused, or None. `keys` narrows the search for other pods' terms."""
        found = self.own_reasons(pod, node)
        for term, extra, owner in self._owned(pod, node, "podAntiAffinity", REQUIRED, keys):
            if "maxPerDomain" not in term:
                found.append(EXISTING)
            elif self._overfull(term, extra, owner, pod, node):
                found.append(EXISTING_MAX)
        return min(found, key=_ORDER.index, default=None)

    def own_sum(self, pod, node, strict_only=False):
        total = 0
        for section, sign in (("podAffinity", 1), ("podAntiAffinity", -1)):
            for entry, extra in self.terms(pod, section, PREFERRED):
                term = entry["podAffinityTerm"]
                count = sum(
                    self.selects(term, extra, pod, o) for o in self._beside(pod, node, term["topologyKey"])
                )
                total += sign * entry["weight"] * count * (entry.get("strict", False) or not strict_only)
        return total

    def scores(self, pod, nodes):
        raw = {
            node: self.own_sum(pod, node)
            + sum(entry["weight"] for entry, *_ in self._owned(pod, node, "podAffinity", PREFERRED))
            - sum(entry["weight"] for entry, *_ in self._owned(pod, node, "podAntiAffinity", PREFERRED))
            + len(list(self._owned(pod, node, "podAffinity", REQUIRED)))
            for node in nodes
        }
        low, high = min(raw.values(), default=0), max(raw.values(), default=0)
        return {
            node: int(100 * ((value - low) / (high - low))) if high > low else 0
            for node, value in raw.items()
        }

    def broken(self):
        """The names of the placed pods whose own required rules do not hold."""
        return sorted(
            pod["metadata"]["name"] for pod in self.counted if self.own_reasons(pod, pod["spec"]["nodeName"])
        )
