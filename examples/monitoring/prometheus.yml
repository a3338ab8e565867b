# First open the port: qmgr -c 'set server metrics_listen = 127.0.0.1:9615'
rule_files: [alerts.yml]
scrape_configs:
  - job_name: pbsgate
    metrics_path: /v1/metrics
    static_configs:
      - targets: ["127.0.0.1:9615"]
