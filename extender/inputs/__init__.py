"""Files: snapshots, manifests, patches and the policy."""
