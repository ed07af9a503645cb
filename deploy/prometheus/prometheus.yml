global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One job for each deployment, named vacancy or vacancy-anything. A process
  # exports only its own roles, so list the admin address of every one.
  - job_name: vacancy
    authorization:
      credentials_file: admin-token # holds --admin-token; beside this file
    static_configs:
      - targets: ["worker:8081", "api-1:8081", "api-2:8081"]
