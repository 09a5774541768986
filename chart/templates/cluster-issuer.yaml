{{- $issuer := .Values.certManager.clusterIssuer -}}
{{- $unserved := printf "%s.unserved" (include "acme-solver.clusterName" .) -}}
{{- $hasClasses := include "acme-solver.since" (list . 19) -}}

{{- if and .Values.certManager.enabled $hasClasses -}}
# No proxy serves this class. It exists because some admission webhooks refuse an unknown one.
apiVersion: networking.k8s.io/v1
kind: IngressClass
{{ include "acme-solver.clusterMetadata" (list . ".unserved" "issuer") }}
spec:
  controller: acme-solver.invalid/unserved
{{- end }}

{{- if $issuer.enabled }}
{{- $solver := dict "serviceType" "ClusterIP" }}
{{- $solverKind := "ingress" }}
{{- if eq $issuer.mode "standing" }}
  {{- $listed := false }}
  {{- range .Values.certManager.issuers }}{{ if and (eq .kind "ClusterIssuer") (eq .name $issuer.name) }}{{ $listed = true }}{{ end }}{{ end }}
  {{- if not (and .Values.certManager.enabled $listed) }}
  {{- fail (printf "nothing would answer for the ClusterIssuer %s: set certManager.enabled and list it in certManager.issuers" $issuer.name) }}
  {{- end }}
  {{- $spec := dict "nodeSelector" (dict "acme-solver/never-schedule" "true") }}
  {{- include "acme-solver.pin" (list . $spec) }}
  {{- $_ := set $solver ($hasClasses | empty | ternary "class" "ingressClassName") $unserved }}
  {{- $_ := set $solver "podTemplate" (dict "spec" $spec) }}
{{- else }}
  {{- /* The solver's own scheduling, less what cert-manager's podTemplate has no field for. */}}
  {{- $pod := include "acme-solver.pod" (list . "challenge" "spec: {containers: []}") | fromYaml }}
  {{- $spec := pick $pod.spec "nodeSelector" "tolerations" "affinity" "priorityClassName" "imagePullSecrets" }}
  {{- with include "acme-solver.resources" (list dict .Values.resources) | fromYaml }}{{ $_ := set $spec "resources" . }}{{ end }}
  {{- $_ := set $solver "podTemplate" (dict "spec" $spec "metadata" $pod.metadata) }}
  {{- if eq (empty $issuer.className) (empty $issuer.parentRefs) }}
  {{- fail "certManager.clusterIssuer in pod mode needs either className or parentRefs, for cert-manager's own route" }}
  {{- else if $issuer.parentRefs }}
  {{- $solverKind = "gatewayHTTPRoute" }}
  {{- $_ := set $solver "parentRefs" $issuer.parentRefs }}
  {{- else }}
  {{- $_ := set $solver ($hasClasses | empty | ternary "class" "ingressClassName") $issuer.className }}
  {{- /* Traefik goes by priority alone, and the pod's route has to outrank our standing one. */}}
  {{- $_ := set $solver "ingressTemplate" (dict "metadata" (dict "annotations" (dict "traefik.ingress.kubernetes.io/router.priority" "1000001" "konghq.com/protocols" "http,https"))) }}
  {{- end }}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: {{ $issuer.name | quote }}
  labels:
    {{- include "acme-solver.labels" (list . "issuer") | nindent 4 }}
spec:
  acme:
    server: {{ $issuer.server | quote }}
    {{- with $issuer.email }}
    email: {{ quote . }}
    {{- end }}
    privateKeySecretRef:
      name: {{ $issuer.privateKeySecretName | default (printf "%s-account" $issuer.name) | quote }}
    solvers:
      - http01:
          {{- dict $solverKind $solver | toYaml | nindent 10 }}
        {{- with $issuer.waitInsteadOfSelfCheck }}
        waitInsteadOfSelfCheck: {{ quote . }}
        {{- end }}
{{- end }}
