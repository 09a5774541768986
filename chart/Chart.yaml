apiVersion: v2
name: acme-solver
description: A standing ACME HTTP-01 solver, pinned to Linux nodes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.11.0-0"
