"""What commands do to a live cluster: listing it, repairing it and draining its nodes."""
