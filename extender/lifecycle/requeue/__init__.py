"""Pods that no node has passed, and what gets them tried again."""
