apiVersion: 1
providers:
  - {name: sweeper, type: file, options: {path: /etc/dashboards}}
