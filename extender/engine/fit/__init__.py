"""kube-scheduler's other filters and default scores: where a pod fits, which is not ours to enforce."""
