{{- $name := include "acme-solver.name" . -}}
{{- $metrics := .Values.metrics -}}

{{- if $metrics.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "acme-solver.metadata" (list . "" "monitoring") }}
    {{- with $metrics.serviceMonitor.labels }}{{ include "acme-solver.textMap" . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: acme-solver
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  endpoints:
    - port: metrics
{{- end }}

{{- if $metrics.prometheusRule.enabled }}
{{- $rules := .Files.Get "files/alerts.yaml" }}
{{- /* Only a ServiceMonitor tells which labels this release's series get. */}}
{{- if $metrics.serviceMonitor.enabled }}
{{- $rules = replace `job=~".+"` (printf `namespace="%s",service=~"%s-(replicas|controller)"` .Release.Namespace $name) $rules }}
{{- end }}
{{- $groups := list }}
{{- $hasController := (include "acme-solver.facts" . | fromJson).controller }}
{{- range (fromYaml $rules).groups }}{{ if or $hasController (eq .name "acme-solver") }}{{ $groups = append $groups . }}{{ end }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "acme-solver.metadata" (list . "" "monitoring") }}
    {{- with $metrics.prometheusRule.labels }}{{ include "acme-solver.textMap" . | nindent 4 }}{{ end }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}

{{- if $metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "acme-solver.metadata" (list . "-dashboard" "monitoring") }}
    {{- include "acme-solver.textMap" ($metrics.dashboard.labels | default (dict "grafana_dashboard" "1")) | nindent 4 }}
data:
  acme-solver.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
