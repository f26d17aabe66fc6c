"""kube-scheduler's other filters and its default scores. The filter and bind verbs never use them."""
