"""From filter to bind: offering nodes, learning which one was picked, and binding to it."""
