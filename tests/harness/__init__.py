"""Real programs on loopback, and plain-data helpers, for the tests, the demo and the benchmark."""
