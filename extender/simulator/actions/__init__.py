"""What people do to a cluster: apply manifests and patches, and drain, lose or replace nodes."""
