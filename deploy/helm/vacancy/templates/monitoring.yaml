{{- /* The two files are links to deploy/prometheus and deploy/grafana. */}}
{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "vacancy.metadata" (dict "root" . "suffix" "" "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "vacancy.selector" . | nindent 6 }}
      app.kubernetes.io/component: admin
  endpoints:
    - port: admin
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        credentials:
          name: {{ quote .Values.secret.name }}
          key: {{ .Values.serviceMonitor.tokenKey | default .Values.secret.keys.adminToken | quote }}
      # The rules and the dashboard take each job that begins with "vacancy" for a deployment.
      relabelings:
        - {action: replace, targetLabel: job, replacement: vacancy/{{ .Release.Namespace }}/{{ .Release.Name }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "vacancy.metadata" (dict "root" . "suffix" "" "labels" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yml" | nindent 2 }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "vacancy.metadata" (dict "root" . "suffix" "-dashboard" "labels" .Values.grafanaDashboard.labels) | nindent 2 }}
data:
  vacancy.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
