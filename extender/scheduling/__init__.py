"""A pod's way from filter to bind: the lock, barrier, reservation, wake-up and preemption."""
