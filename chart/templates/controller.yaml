{{- define "acme-solver.controllerConfig" -}}
{{- $name := include "acme-solver.name" . -}}
{{- $routes := list -}}
{{- range .Values.routes -}}
  {{- if include "acme-solver.discovers" . -}}
    {{- $route := dict "service" $name "owner" (printf "%s-%s-owner" $name (include "acme-solver.routeId" .)) -}}
    {{- $given := merge dict (pick . "kind" "className" "parentRefs" "annotations") (kindIs "map" .discover | ternary .discover dict) -}}
    {{- range $field, $value := $given }}{{ if $value }}{{ include "acme-solver.merge" (list $route (dict $field $value)) }}{{ end }}{{ end -}}
    {{- $routes = append $routes $route -}}
  {{- end -}}
{{- end -}}
{{- dict "version" 1 "issuers" (.Values.certManager.enabled | ternary .Values.certManager.issuers list) "routes" $routes | toYaml -}}
{{- end -}}

{{- define "acme-solver.controllerPod" -}}
{{- $name := include "acme-solver.name" . -}}
{{- $pushes := .Values.certManager.enabled -}}
metadata:
  annotations:
    acme-solver/config: {{ include "acme-solver.controllerConfig" . | sha256sum | quote }}
spec:
  serviceAccountName: {{ $name }}-controller
  containers:
    - name: controller
      args: [controller, --config-file=/etc/acme-solver/config/controller.yaml]
      {{- if $pushes }}
      {{- include "acme-solver.clientContainer" . | nindent 6 }}
      {{- end }}
      ports:
        - {name: metrics, containerPort: 9402, protocol: TCP}
      {{- include "acme-solver.probes" . | nindent 6 }}
      volumeMounts:
        - {name: config, mountPath: /etc/acme-solver/config, readOnly: true}
        {{- if $pushes }}
        - {name: client, mountPath: /etc/acme-solver/client, readOnly: true}
        {{- end }}
  volumes:
    - {name: config, configMap: {name: {{ $name }}-controller}}
    {{- if $pushes }}
    {{- include "acme-solver.clientVolume" . | nindent 4 }}
    {{- end }}
{{- end -}}

{{- $is := include "acme-solver.facts" . | fromJson -}}
{{- if $is.controller -}}
{{- $metadata := include "acme-solver.metadata" (list . "-controller" "controller") -}}
{{- $config := include "acme-solver.controllerConfig" . -}}
apiVersion: apps/v1
kind: Deployment
{{ $metadata }}
spec:
  replicas: {{ int .Values.controller.replicaCount }}
  selector:
    matchLabels:
      {{- include "acme-solver.selector" (list . "controller") | nindent 6 }}
  template:
    {{- include "acme-solver.pod" (list . "controller" (include "acme-solver.controllerPod" .)) | nindent 4 }}
---
apiVersion: v1
kind: ConfigMap
{{ $metadata }}
data:
  controller.yaml: |
    {{- $config | nindent 4 }}
---
apiVersion: v1
kind: Service
{{ $metadata }}
spec:
  clusterIP: None
  selector:
    {{- include "acme-solver.selector" (list . "controller") | nindent 4 }}
  ports:
    - {name: metrics, port: 9402, targetPort: metrics, protocol: TCP}
---
apiVersion: v1
kind: ServiceAccount
{{ $metadata }}

{{- $everywhere := list (dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create")) }}
{{- $here := list }}
{{- $owners := list }}
{{- if .Values.certManager.enabled }}
{{- $everywhere = append $everywhere (dict "apiGroups" (list "acme.cert-manager.io") "resources" (list "challenges") "verbs" (list "list" "watch")) }}
{{- end }}
{{- range (fromYaml $config).routes }}
{{- $resource := eq .kind "gateway" | ternary (list "gateway.networking.k8s.io" "httproutes") (list "networking.k8s.io" "ingresses") }}
{{- $rule := dict "apiGroups" (initial $resource) "resources" (rest $resource) }}
{{- $everywhere = append $everywhere (merge (dict "verbs" (list "list" "watch")) $rule) }}
{{- $here = append $here (merge (dict "verbs" (list "create" "update" "delete")) $rule) }}
{{- $owners = append $owners .owner }}
{{- end }}
{{- include "acme-solver.grant" (list . ".controller" "controller" "ClusterRole" (uniq $everywhere)) }}
{{- if $owners }}
{{- $here = append $here (dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" (list "get") "resourceNames" $owners) }}
{{- include "acme-solver.grant" (list . "-controller" "controller" "Role" (uniq $here)) }}
{{- end }}
{{- end }}
