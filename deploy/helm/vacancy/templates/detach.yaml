{{- if .Values.detach.enabled }}
{{- $keys := .Values.secret.keys }}
# The release's own ConfigMap is gone when the hook runs, and the file may set the slot's name.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "vacancy.metadata" (dict "root" . "suffix" "-detach") | nindent 2 }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  {{- include "vacancy.files" . | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "vacancy.metadata" (dict "root" . "suffix" "-detach") | nindent 2 }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 6
  template:
    metadata:
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "vacancy.pod" (dict "root" . "configMap" (print (include "vacancy.name" .) "-detach")) | nindent 6 }}
      # The owner may drop the publication, and the serving role the slot. Each container
      # fails until the workers have stopped and both are gone. Each try gets a pod of its own, since
      # Kubernetes deletes a pod that it has restarted in vain, and its logs with it.
      restartPolicy: Never
      containers:
        {{- range $name, $key := dict "serving" $keys.databaseURL "owner" $keys.ownerURL }}
        {{- if $key }}
        - name: {{ $name }}
          {{- include "vacancy.container" (dict "root" $ "databaseKey" $key) | nindent 10 }}
          args: [detach]
          resources: {{ toJson $.Values.worker.resources }}
        {{- end }}
        {{- end }}
{{- end }}
