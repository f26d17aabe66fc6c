"""Affinity terms, from a pod or from the policy file."""
