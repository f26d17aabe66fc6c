"""Writes, admission and eviction. Every write that is accepted becomes an event."""
