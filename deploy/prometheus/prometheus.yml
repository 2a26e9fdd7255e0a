global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: whichroad
    # A name resolves to every replica, so `--scale` needs no change here.
    dns_sd_configs:
      - names: [gateway, extractor, encoder, classifier, reconciler, archive, source]
        type: A
        port: 9100
