"""Immutable objects, cut down to what we read, and the terms and selectors of their rules."""
