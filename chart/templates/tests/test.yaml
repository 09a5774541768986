{{- define "acme-solver.testPod" -}}
{{- $is := include "acme-solver.facts" . | fromJson -}}
{{- $suffix := printf "%s.svc" .Release.Namespace -}}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- if $is.testPushes }}
  serviceAccountName: {{ $is.name }}-test
  volumes:
    {{- include "acme-solver.clientVolume" . | nindent 4 }}
  {{- end }}
  containers:
    - name: service
      command: [node, --input-type=module, --eval]
      args:
        - |
          const url = 'http://{{ $is.name }}.{{ $suffix }}/.well-known/acme-challenge/helm-test-never-pushed-token';
          // A Service takes a moment to reach pods that have just become ready.
          for (let attempt = 0; attempt < 10; attempt++) {
            const reply = await fetch(url, { signal: AbortSignal.timeout(5000) }).catch((error) => error);
            const answer = reply.headers?.get('acme-solver') ?? String(reply.cause ?? reply);
            console.log(url, answer);
            if (answer === 'unknown-token') process.exit(0);
            await new Promise((resolve) => setTimeout(resolve, 1000));
          }
          process.exit(1);
    {{- if $is.testPushes }}
    - name: replicas
      args: [check, helm-test.invalid, "--connect-to={{ $is.name }}-replicas.{{ $suffix }}:8089", --timeout=30]
      {{- include "acme-solver.clientContainer" . | nindent 6 }}
      volumeMounts:
        - {name: client, mountPath: /etc/acme-solver/client, readOnly: true}
    {{- end }}
{{- end -}}

{{- $is := include "acme-solver.facts" . | fromJson -}}
{{- $pod := include "acme-solver.pod" (list . "test" (include "acme-solver.testPod" .)) | fromYaml -}}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" -}}
apiVersion: v1
kind: Pod
metadata:
  {{- merge (dict "name" (printf "%s-test" $is.name) "namespace" .Release.Namespace "annotations" $hook) $pod.metadata | toYaml | nindent 2 }}
spec:
  {{- toYaml $pod.spec | nindent 2 }}
