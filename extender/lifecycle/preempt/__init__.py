"""Making room for a pod by removing others."""
