"""Pods, the nodes that they run on, and their templates."""
