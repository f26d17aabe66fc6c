"""What commands do to a live cluster: listing it, repairing it, draining nodes and removing our marks."""
