apiVersion: v1
kind: Service
metadata:
  {{- include "vacancy.metadata" (dict "root" . "suffix" "") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "vacancy.selector" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "vacancy.metadata" (dict "root" . "suffix" "-admin" "labels" (dict "app.kubernetes.io/component" "admin")) | nindent 2 }}
spec:
  # The dashboard and the metrics matter most when no pod is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "vacancy.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 8081, targetPort: admin}
