apiVersion: 1
providers:
  - name: vacancy
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
