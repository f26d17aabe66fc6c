"""Files: snapshots, manifests and the policy."""
