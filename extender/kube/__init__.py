"""Where objects come from and where writes go: the API server, or files."""
