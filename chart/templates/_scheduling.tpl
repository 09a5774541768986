{{/* Takes (list $ POD_SPEC), and pins it to Linux. It runs last, so no merge can undo it. */}}
{{- define "acme-solver.pin" -}}
{{- $spec := last . -}}
{{- $selector := include "acme-solver.textMap" $spec.nodeSelector | fromYaml -}}
{{- $labels := list "kubernetes.io/os" "beta.kubernetes.io/os" -}}
{{- $why := "but the acme-solver image runs on Linux only" -}}
{{- $pinned := false -}}
{{- range $label := $labels -}}
  {{- if hasKey $selector $label -}}
    {{- if ne (lower (get $selector $label)) "linux" }}{{ fail (printf "nodeSelector asks for %s=%s, %s" $label (get $selector $label) $why) }}{{ end -}}
    {{- $_ := set $selector $label "linux" -}}
    {{- $pinned = true -}}
  {{- end -}}
{{- end -}}
{{- if not $pinned }}{{ $_ := set $selector (include "acme-solver.since" (list (first .) 14) | empty | ternary (last $labels) (first $labels)) "linux" }}{{ end -}}
{{- if or (hasKey $selector "node.kubernetes.io/windows-build") (ne (dig "os" "name" "linux" $spec) "linux") -}}
  {{- fail (printf "the pod asks for Windows, %s" $why) -}}
{{- end -}}

{{- /* Terms are alternatives, so one that admits Linux is enough. */ -}}
{{- $terms := dig "affinity" "nodeAffinity" "requiredDuringSchedulingIgnoredDuringExecution" "nodeSelectorTerms" list $spec -}}
{{- $admitted := empty $terms -}}
{{- range $terms -}}
  {{- $admits := true -}}
  {{- range .matchExpressions -}}
    {{- $names := has "linux" (.values | default list) -}}
    {{- if and (has .key $labels) (or (and (eq .operator "In") (not $names)) (and (eq .operator "NotIn") $names)) }}{{ $admits = false }}{{ end -}}
  {{- end -}}
  {{- $admitted = or $admitted $admits -}}
{{- end -}}
{{- if not $admitted }}{{ fail (printf "affinity rules out Linux nodes, %s" $why) }}{{ end -}}
{{- $_ := set $spec "nodeSelector" $selector -}}
{{- end -}}

{{/* Takes (list DEFAULTS RESOURCES). Naming a resource drops both its defaults, which might otherwise contradict it. */}}
{{- define "acme-solver.resources" -}}
{{- $resources := first . -}}
{{- $given := last . | default dict -}}
{{- range $side := list "requests" "limits" -}}
  {{- range $name, $amount := get $given $side | default dict -}}
    {{- if not (kindIs "invalid" $amount) }}{{ range $resources }}{{ $_ := unset . $name }}{{ end }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- include "acme-solver.merge" (list $resources $given) -}}
{{- range $side := list "requests" "limits" -}}
  {{- $amounts := include "acme-solver.textMap" (get $resources $side) | fromYaml -}}
  {{- if $amounts }}{{ $_ := set $resources $side $amounts }}{{ else }}{{ $_ := unset $resources $side }}{{ end -}}
{{- end -}}
{{- toYaml $resources -}}
{{- end -}}
