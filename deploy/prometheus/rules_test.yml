# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'whichroad_last_poll_timestamp_seconds{service="encoder"}', values: 0+60x5 stale}
      - {series: 'whichroad_last_poll_timestamp_seconds{service="classifier"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: WhichroadServiceGone, eval_time: 5m}
      - alertname: WhichroadServiceGone
        eval_time: 15m
        exp_alerts:
          - exp_labels: {service: encoder, severity: page}
            exp_annotations: {summary: "No encoder is polling"}
  - interval: 1m
    input_series:
      - {series: 'whichroad_lag_offsets{service="encoder",partition="0"}', values: 0+2000x30}
      - {series: 'whichroad_lag_offsets{service="classifier",partition="0"}', values: 90000-1000x30}
    alert_rule_test:
      - {alertname: WhichroadFallingBehind, eval_time: 8m}
      - alertname: WhichroadFallingBehind
        eval_time: 25m
        exp_alerts:
          - exp_labels: {service: encoder, severity: page}
            exp_annotations: {summary: "The encoder is falling behind; add replicas"}
  - interval: 1m
    input_series:
      - {series: 'whichroad_held_partitions{service="encoder",cause="breaker"}', values: 0 0 1x9}
    alert_rule_test:
      - {alertname: WhichroadPartitionsHeld, eval_time: 2m}
      - alertname: WhichroadPartitionsHeld
        eval_time: 6m
        exp_alerts:
          - exp_labels: {service: encoder, cause: breaker, severity: page}
            exp_annotations: {summary: "The encoder has stopped consuming; its log says why"}
  - interval: 1m
    input_series:
      - {series: 'whichroad_kafka_failures_total{service="encoder"}', values: 0+3x20}
      - {series: 'whichroad_kafka_failures_total{service="classifier"}', values: 0 9x20}
    alert_rule_test:
      - {alertname: WhichroadKafkaFailing, eval_time: 5m}
      - alertname: WhichroadKafkaFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {service: encoder, severity: page}
            exp_annotations: {summary: "The encoder keeps losing Kafka"}
  - interval: 1m
    input_series:
      - {series: 'whichroad_records_rejected_total{service="encoder",reason="corrupt_view"}', values: 0+5x20}
      - {series: 'whichroad_records_in_total{service="encoder"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: WhichroadRejecting, eval_time: 5m}
      - alertname: WhichroadRejecting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {service: encoder, severity: ticket}
            exp_annotations: {summary: "The encoder rejects over 1%; see `whichroad dead-letters`"}
  - interval: 1m
    input_series:
      - {series: 'whichroad_redis_up{service="encoder"}', values: 1 0x20}
    alert_rule_test:
      - {alertname: WhichroadRedisDown, eval_time: 5m}
      - alertname: WhichroadRedisDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {service: encoder, severity: ticket}
            exp_annotations: {summary: "The encoder runs on the models that it has"}
  - interval: 1m
    input_series:
      - {series: 'whichroad_answers_total{status="off_map"}', values: 0+20x40}
      - {series: 'whichroad_answers_total{status="matched"}', values: 0+80x40}
    alert_rule_test:
      - {alertname: WhichroadUnmatched, eval_time: 20m}
      - alertname: WhichroadUnmatched
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "Over 10% of fixes find no road; check that the map covers the fleet"}
  - interval: 1m
    input_series:
      - {series: 'whichroad_map_info{map="a"}', values: 1x40}
      - {series: 'whichroad_map_info{map="b"}', values: 1x40}
    alert_rule_test:
      - {alertname: WhichroadMapsDiffer, eval_time: 20m}
      - alertname: WhichroadMapsDiffer
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "Reconcilers are running on different maps"}
  - interval: 1m
    input_series:
      - {series: 'whichroad_expired_offsets_total{service="archive"}', values: 0x69 407x90}
      - {series: 'whichroad_expired_offsets_total{service="encoder"}', values: _x70 9x90}
      - {series: 'whichroad_expired_offsets_total{service="classifier"}', values: 0x160}
    alert_rule_test:
      - {alertname: WhichroadRecordsExpired, eval_time: 65m}
      - alertname: WhichroadRecordsExpired
        eval_time: 75m
        exp_alerts:
          - exp_labels: {service: archive, severity: page}
            exp_annotations: {summary: "Records expired before the archive read them; its log says which"}
          - exp_labels: {service: encoder, severity: page}
            exp_annotations: {summary: "Records expired before the encoder read them; its log says which"}
      - {alertname: WhichroadRecordsExpired, eval_time: 150m}
  - interval: 1m
    input_series:
      - {series: 'whichroad_gateway_refusals_total{reason="over_limit"}', values: 0+1x40}
      - {series: 'whichroad_gateway_refusals_total{reason="bad_token"}', values: 0+9x40}
    alert_rule_test:
      - {alertname: WhichroadRefusing, eval_time: 20m}
      - alertname: WhichroadRefusing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {reason: over_limit, severity: ticket}
            exp_annotations: {summary: "Senders keep being turned away (over_limit); /api/refusals names them"}
