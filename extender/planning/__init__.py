"""Searches over changes, each judged by plays of the simulator: fixes, repair's moves and placeholders."""
