# The extender alone, for a scheduler that you configure: see scheduler-config.yaml.
# It needs the Secret affinity-extender-tls: see docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../base
# - ../preemption # Together with --preemption in deployment.yaml.
- deployment.yaml
- service.yaml
images:
- name: affinity-extender
  newName: affinity-extender # Where you pushed the image.
  newTag: 0.1.0
