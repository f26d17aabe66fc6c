"""Bounds on what one pod or namespace may make us compute. All are far above real use."""

MAX_POD_TERMS = 256  # In spec.affinity.
MAX_POD_SELECTOR_SIZE = 4096  # Requirements, values and namespaces, over all of those terms.
MAX_NAMESPACE_TERMS = 20_000  # Distinct terms of a namespace's placed pods.
MAX_CAPS_ON_A_POD = 256  # Distinct maxPerDomain terms of other pods that must be counted for one newcomer.
