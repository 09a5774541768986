{{/* At most 45 characters, so that every suffix fits a Service name. A name that is changed gets a hash, to stay distinct. */}}
{{- define "acme-solver.name" -}}
{{- $name := .Values.fullnameOverride | default (contains "acme-solver" .Release.Name | ternary .Release.Name (printf "%s-acme-solver" .Release.Name)) -}}
{{- if regexMatch "^[a-z][a-z0-9-]{0,44}$" $name -}}
{{- $name -}}
{{- else -}}
{{- $stem := regexReplaceAll "^([0-9])" (replace "." "-" $name) "r${1}" -}}
{{- printf "%s-%s" (trunc 36 $stem) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- end -}}

{{/* For objects outside namespaces. */}}
{{- define "acme-solver.clusterName" -}}
{{ include "acme-solver.name" . }}.{{ .Release.Namespace }}
{{- end -}}

{{/* Takes (list $ COMPONENT). */}}
{{- define "acme-solver.selector" -}}
app.kubernetes.io/name: acme-solver
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Takes (list $ COMPONENT). */}}
{{- define "acme-solver.labels" -}}
{{- $ := first . -}}
{{ include "acme-solver.selector" . }}
app.kubernetes.io/version: {{ include "acme-solver.labelValue" $.Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ include "acme-solver.labelValue" (printf "%s-%s" $.Chart.Name $.Chart.Version) }}
{{- end -}}

{{- define "acme-solver.labelValue" -}}
{{ . | replace "+" "_" | trunc 63 | trimAll "-._" | quote }}
{{- end -}}

{{/* Takes (list $ NAME_SUFFIX COMPONENT). It ends with the labels, so more can follow. */}}
{{- define "acme-solver.metadata" -}}
{{- $ := first . -}}
metadata:
  name: {{ include "acme-solver.name" $ }}{{ index . 1 }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "acme-solver.labels" (list $ (last .)) | nindent 4 }}
{{- end -}}

{{/* Takes (list $ NAME_SUFFIX COMPONENT). */}}
{{- define "acme-solver.clusterMetadata" -}}
{{- $ := first . -}}
metadata:
  name: {{ include "acme-solver.clusterName" $ }}{{ index . 1 }}
  labels:
    {{- include "acme-solver.labels" (list $ (last .)) | nindent 4 }}
{{- end -}}

{{- define "acme-solver.image" -}}
{{- $image := .Values.image -}}
{{- required "image.repository is required: see docs/image.md to build and push the image" $image.repository -}}
{{- if or $image.tag (not $image.digest) }}:{{ $image.tag | default .Chart.AppVersion | toJson | trimAll "\"" | replace "+" "_" }}{{ end -}}
{{- with $image.digest }}@{{ . }}{{ end -}}
{{- end -}}

{{/* Takes (list $ MINOR). Not empty on Kubernetes 1.MINOR and later. */}}
{{- define "acme-solver.since" -}}
{{- if semverCompare (printf ">=1.%d.0-0" (last .)) (first .).Capabilities.KubeVersion.Version }}true{{ end -}}
{{- end -}}
