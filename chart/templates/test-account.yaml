{{- if (include "acme-solver.facts" . | fromJson).testPushes -}}
# "helm test" pushes as this account, which may push for *.invalid alone.
apiVersion: v1
kind: ServiceAccount
{{ include "acme-solver.metadata" (list . "-test" "test") }}
automountServiceAccountToken: false
{{- end }}
