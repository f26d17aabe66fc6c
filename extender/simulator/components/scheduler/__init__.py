"""kube-scheduler: its queue, its cycle and its preemption."""
