"""A cluster in one thread, from one seed, around the real life cycle. `make soak` runs it for long."""
