# Generated from the chart by "npm run generate".
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: acme-solver-kong-28877a-any-host
  namespace: acme-solver
  labels:
    app.kubernetes.io/name: acme-solver
    app.kubernetes.io/instance: acme-solver
    app.kubernetes.io/component: route
    app.kubernetes.io/version: 0.1.0
    acme-solver/route: kong-28877a
  annotations:
    external-dns.alpha.kubernetes.io/controller: acme-solver
    external-dns.kubernetes.io/controller: acme-solver
    konghq.com/preserve-host: "true"
    konghq.com/protocols: http,https
    konghq.com/strip-path: "false"
spec:
  ingressClassName: kong
  rules:
    - http:
        paths:
          - path: /.well-known/acme-challenge/
            pathType: Prefix
            backend:
              service:
                name: acme-solver
                port:
                  number: 80
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: acme-solver-kong-28877a-hosts-0
  namespace: acme-solver
  labels:
    app.kubernetes.io/name: acme-solver
    app.kubernetes.io/instance: acme-solver
    app.kubernetes.io/component: route
    app.kubernetes.io/version: 0.1.0
    acme-solver/route: kong-28877a
  annotations:
    external-dns.alpha.kubernetes.io/controller: acme-solver
    external-dns.kubernetes.io/controller: acme-solver
    konghq.com/preserve-host: "true"
    konghq.com/protocols: http,https
    konghq.com/strip-path: "false"
spec:
  ingressClassName: kong
  rules:
    - http:
        paths:
          - path: /.well-known/acme-challenge/
            pathType: Prefix
            backend:
              service:
                name: acme-solver
                port:
                  number: 80
      host: shop.example
