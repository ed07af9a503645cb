{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "vacancy.metadata" (dict "root" $ "suffix" "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "vacancy.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - {ports: [{port: http}], from: {{ toJson .apiFrom }}}
    - {ports: [{port: admin}], from: {{ toJson .adminFrom }}}
  {{- with .egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
