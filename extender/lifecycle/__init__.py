"""A pod's way from filter to bind, as a state machine with no lock, thread, clock or I/O."""
