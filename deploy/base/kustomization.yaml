# Generated from the chart by "npm run generate".
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - acme-solver.yaml
