apiVersion: v1
kind: Service
{{ include "acme-solver.metadata" (list . "" "solver") }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- include "acme-solver.textMap" . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "acme-solver.selector" (list . "solver") | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http, protocol: TCP}
---
# One address per replica, for Prometheus and the test.
apiVersion: v1
kind: Service
{{ include "acme-solver.metadata" (list . "-replicas" "solver") }}
spec:
  clusterIP: None
  selector:
    {{- include "acme-solver.selector" (list . "solver") | nindent 4 }}
  ports:
    - {name: http, port: 8089, targetPort: http, protocol: TCP}
    - {name: metrics, port: 9402, targetPort: metrics, protocol: TCP}
