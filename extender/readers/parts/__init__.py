"""What every reader shares: decoding, metadata, selectors and YAML."""
