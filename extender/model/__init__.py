"""Immutable pods, nodes, workloads, terms and selectors."""
