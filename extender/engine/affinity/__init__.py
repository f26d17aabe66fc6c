"""Pod affinity and anti-affinity: the rules that this extender enforces."""
