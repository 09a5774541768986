{{/* Takes (list $ ROUTE NAME_SUFFIX HOSTS). With no hosts it is the host-less rule. */}}
{{- define "acme-solver.route" -}}
{{- $ := first . -}}
{{- $route := index . 1 -}}
{{- $hosts := last . -}}
{{- $id := include "acme-solver.routeId" $route -}}
{{- $service := include "acme-solver.name" $ -}}
{{- $rules := $.Files.Get "files/route-rules.json" | fromJson -}}
{{- $kind := get $rules.kinds $route.kind -}}
{{- $annotations := merge dict $kind.annotations $rules.annotations -}}
{{- $hasClassField := include "acme-solver.since" (list $ 18) -}}
{{- $isV1 := include "acme-solver.since" (list $ 19) -}}
{{- if and $route.className (not $hasClassField) }}{{ $_ := set $annotations "kubernetes.io/ingress.class" $route.className }}{{ end -}}
{{- include "acme-solver.merge" (list $annotations ($route.annotations | default dict)) }}
---
{{- if eq $route.kind "gateway" }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
{{- else }}
apiVersion: {{ if $isV1 }}networking.k8s.io/v1{{ else if include "acme-solver.since" (list $ 14) }}networking.k8s.io/v1beta1{{ else }}extensions/v1beta1{{ end }}
kind: Ingress
{{- end }}
{{ include "acme-solver.metadata" (list $ (printf "-%s-%s" $id (index . 2)) "route") }}
    {{ $rules.label }}: {{ $id }}
  annotations:
    {{- include "acme-solver.textMap" $annotations | nindent 4 }}
spec:
{{- if eq $route.kind "gateway" }}
  {{- /* The CRD's defaults are written out, or GitOps tools would report them as drift. */}}
  parentRefs:
    {{- range $route.parentRefs }}
    - {{ merge dict . (dict "group" "gateway.networking.k8s.io" "kind" "Gateway") | toJson }}
    {{- end }}
  {{- with $hosts }}
  hostnames: {{ toJson . }}
  {{- end }}
  rules:
    - matches:
        - path: {type: {{ $kind.pathType }}, value: {{ $rules.path }}}
      backendRefs:
        - {group: "", kind: Service, name: {{ $service }}, port: 80, weight: 1}
{{- else }}
  {{- if and $route.className $hasClassField }}
  ingressClassName: {{ $route.className | quote }}
  {{- end }}
  rules:
    {{- range $hosts | default (list "") }}
    - http:
        paths:
          - path: {{ $rules.path }}
            {{- if $hasClassField }}
            pathType: {{ $kind.pathType }}
            {{- end }}
            {{- if $isV1 }}
            backend: {service: {name: {{ $service }}, port: {number: 80}}}
            {{- else }}
            backend: {serviceName: {{ $service }}, servicePort: 80}
            {{- end }}
      {{- with . }}
      host: {{ quote . }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end -}}

{{- $seen := dict -}}
{{- range $index, $route := .Values.routes }}
{{- $id := include "acme-solver.routeId" $route }}
{{- $where := printf "routes[%d]" $index }}
{{- if hasKey $seen $id }}{{ fail (printf "%s is for the same class or Gateway as %s: merge the two" $where (get $seen $id)) }}{{ end }}
{{- $_ := set $seen $id $where }}
{{- if or (ne (eq .kind "gateway") (not (empty .parentRefs))) (and .parentRefs .className) }}
{{- fail (printf "%s: kind gateway needs parentRefs, and the other kinds take className" $where) }}
{{- end }}
{{- if include "acme-solver.discovers" $route }}
{{- if .hosts }}{{ fail (printf "%s has both hosts and discover: choose one" $where) }}{{ end }}
{{- if not (or .className .parentRefs) }}{{ fail (printf "%s: discover needs className, to know whose hosts to mirror" $where) }}{{ end }}
{{- if not (include "acme-solver.since" (list $ 19)) }}{{ fail (printf "%s: discover needs Kubernetes 1.19 or later" $where) }}{{ end }}
---
# Owns the controller's routes for this entry, so that they go when it does.
apiVersion: v1
kind: ConfigMap
{{ include "acme-solver.metadata" (list $ (printf "-%s-owner" $id) "route") }}
{{- end }}
{{- include "acme-solver.route" (list $ $route "any-host" list) }}

{{- $hosts := list }}
{{- range .hosts }}{{ $hosts = append $hosts (trim . | lower | trimSuffix ".") }}{{ end }}
{{- /* One Ingress holds them all: a host that moved between two would be refused as a duplicate. */}}
{{- $size := eq .kind "gateway" | ternary (int ($.Files.Get "files/route-rules.json" | fromJson).kinds.gateway.hostsPerObject) (max 1 (len $hosts) | int) }}
{{- range $number, $some := uniq $hosts | chunk $size }}
{{- include "acme-solver.route" (list $ $route (printf "hosts-%d" $number) $some) }}
{{- end }}
{{- end }}
