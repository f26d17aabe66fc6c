minReady:
- {namespace: default, workload: Deployment/db, minReady: 1}
