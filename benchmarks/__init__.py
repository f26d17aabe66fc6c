"""The real scheduler with the built-in plugin, with this extender, and with an extender that does nothing."""
