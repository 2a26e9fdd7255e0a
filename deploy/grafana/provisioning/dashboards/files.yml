apiVersion: 1
providers:
  - {name: whichroad, type: file, options: {path: /etc/grafana/provisioning/dashboards}}
