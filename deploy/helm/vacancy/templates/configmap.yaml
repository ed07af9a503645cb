apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "vacancy.metadata" (dict "root" . "suffix" "") | nindent 2 }}
data:
  {{- include "vacancy.files" . | nindent 2 }}
