# For --policy: no storefront app may put more than two of its pods on one node.
- name: spread-storefront
  namespaceSelector:
    matchLabels: {team: storefront}
  podSelector:
    matchExpressions:
    - {key: app, operator: Exists}
  rules:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - labelSelector: {}
        matchLabelKeys: [app]
        topologyKey: kubernetes.io/hostname
        maxPerDomain: 2
