apiVersion: v2
name: karp
description: A Kubernetes node autoscaler that replaces Karpenter and can replay any incident
type: application
# `make release` sets both versions in the packaged chart.
version: 0.0.0
appVersion: devel
kubeVersion: ">=1.30.0-0"
