"""From flags to a cache, a session or worker processes."""
