"""A kube-scheduler extender for pod affinity. Every module is internal: see docs/architecture.md."""

__version__ = "0.1.0"
