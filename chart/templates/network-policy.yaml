{{- $policy := .Values.networkPolicy -}}
{{- if $policy.enabled -}}
{{- range $component := list "solver" "controller" "test" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "acme-solver.metadata" (list $ (printf "-%s" $component) $component) }}
spec:
  podSelector:
    matchLabels:
      {{- include "acme-solver.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if ne $component "test" }}
  ingress:
    - ports: [{port: 9402, protocol: TCP}]
      {{- with $policy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- if eq $component "solver" }}
    - ports: [{port: 8089, protocol: TCP}]
    - ports: [{port: 8090, protocol: TCP}]
      {{- with $policy.apiFrom }}
      {{- $ours := dict "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/name" "acme-solver" "app.kubernetes.io/instance" $.Release.Name)) }}
      from: {{ append . $ours | toJson }}
      {{- end }}
    {{- end }}
  {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if ne $component "test" }}
    - ports:
        {{- range $policy.kubeApiPorts }}
        - {port: {{ int . }}, protocol: TCP}
        {{- end }}
    {{- end }}
    {{- if eq $component "controller" }}
    # For "acme-solver check", which its Events suggest.
    - ports: [{port: 80, protocol: TCP}]
    {{- end }}
    {{- if ne $component "solver" }}
    - ports: [{port: 8089, protocol: TCP}, {port: 8090, protocol: TCP}]
      to:
        - podSelector:
            matchLabels:
              {{- include "acme-solver.selector" (list $ "solver") | nindent 14 }}
    {{- else if eq $.Values.store.type "redis" }}
    - ports: [{port: {{ regexFind ":[0-9]+(/[0-9]*)?$" $.Values.store.redis.url | regexFind "[0-9]+" | default 6379 }}, protocol: TCP}]
    {{- end }}
    {{- range $policy.extraEgress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
