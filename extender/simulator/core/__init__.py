"""What the whole simulator stands on: the store and its forks, the clock, the chooser and the log."""
