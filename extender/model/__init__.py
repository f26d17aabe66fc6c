"""Immutable pods, nodes, terms and selectors, and how they are read from API objects."""
