"""What people do to a cluster: apply manifests, and drain, lose or replace nodes."""
