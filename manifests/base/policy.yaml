# Cluster-wide rules: a list of {name, namespaceSelector, podSelector, rules}. See docs/rules.md.
[]
