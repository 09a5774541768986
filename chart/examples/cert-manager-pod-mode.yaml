# Values for cert-manager's own chart, not for this one: they make its solver pods run the acme-solver image.
# This is cluster-wide. Every HTTP-01 solver pod of every issuer gets this image, so all must be able to pull it.
acmesolver:
  image:
    repository: registry.example/acme-solver
    tag: 0.1.0
