# A second scheduler, named affinity-scheduler, with the extender beside it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- base
- preemption
- scheduler-rbac.yaml
- lease-flow-schema.yaml
- deployment.yaml
- disruption-budget.yaml
configMapGenerator:
- name: affinity-scheduler-config
  namespace: affinity-system
  files: [scheduler-config.yaml]
images:
- name: affinity-extender
  newName: affinity-extender # Where you pushed the image.
  newTag: 0.1.0
- name: registry.k8s.io/kube-scheduler
  newTag: v1.34.3 # Your API server's minor version, or one older.
