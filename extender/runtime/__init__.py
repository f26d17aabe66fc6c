"""The lock and the threads: feeds events to the life cycle, and carries its effects out."""
