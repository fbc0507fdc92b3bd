global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - /etc/acs-trail/alerts.yml

scrape_configs:
  - job_name: acs-trail
    authorization:
      credentials_file: /tokens/prometheus
    static_configs:
      - targets: [worker:8780]
