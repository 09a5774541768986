# Generated from the chart by "npm run generate".
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - resources.yaml
patches:
  - target:
      kind: Deployment
      name: acme-solver
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/args
        value:
          - serve
          - --store=kubernetes
          - --store-prefix=acme-solver
          - --api-listen=:8090
          - --access-file=/etc/acme-solver/access/access.yaml
          - --api-tls-cert-file=/etc/acme-solver/tls/tls.crt
          - --api-tls-key-file=/etc/acme-solver/tls/tls.key
      - op: replace
        path: /spec/template/spec/containers/0/ports
        value:
          - containerPort: 8089
            name: http
            protocol: TCP
          - containerPort: 9402
            name: metrics
            protocol: TCP
          - containerPort: 8090
            name: api
            protocol: TCP
      - op: replace
        path: /spec/template/spec/containers/0/volumeMounts
        value:
          - mountPath: /data
            name: data
          - mountPath: /etc/acme-solver/access
            name: access
            readOnly: true
          - mountPath: /etc/acme-solver/tls
            name: tls
            readOnly: true
      - op: replace
        path: /spec/template/spec/volumes
        value:
          - emptyDir:
              sizeLimit: 512Mi
            name: data
          - configMap:
              name: acme-solver-access
            name: access
          - name: tls
            secret:
              secretName: acme-solver-api-tls
