"""What a drain, an upgrade, a loss or a release would do."""
