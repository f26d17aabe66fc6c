# What both forms share.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- priority-class.yaml
- rbac.yaml
- flow-schema.yaml
configMapGenerator:
- name: affinity-extender-policy
  namespace: affinity-system
  files: [policy.yaml]
  options:
    disableNameSuffixHash: true # The extender reloads it, so a change needs no rollout.
