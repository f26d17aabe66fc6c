apiVersion: v2
name: affinity-extender
description: A second kube-scheduler with fast pod affinity, extra placement rules, and answers about pending pods
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
