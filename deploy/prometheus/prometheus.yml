global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: sweeper
    static_configs:
      - targets: ["sweeper:9464"]
