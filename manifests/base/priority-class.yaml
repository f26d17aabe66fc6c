# Generated from the chart by `make manifests`.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: affinity-extender}
value: 1000000000
description: While affinity-extender is down, no pod of its scheduler is placed.
