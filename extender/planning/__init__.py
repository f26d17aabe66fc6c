"""Searches over changes, each judged by plays of the simulator: cures, repair's moves and placeholders."""
