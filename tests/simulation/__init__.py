"""A cluster in one thread, from one seed, around the real life cycle. `python -m tests.simulation` soaks it."""
