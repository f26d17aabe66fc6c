"""Searches over changes, each judged by a run of the simulator: cures, fixes and repair."""
