groups:
  - name: whichroad
    rules:
      # Every replica reports the lag of every partition.
      - record: service:whichroad_lag_offsets:sum
        expr: sum by (service) (max by (service, partition) (whichroad_lag_offsets))

      # A stopped container leaves DNS, so `up` would vanish instead of falling to 0.
      - alert: WhichroadServiceGone
        expr: >-
          count by (service) (last_over_time(whichroad_last_poll_timestamp_seconds[1d]))
          unless count by (service) (time() - whichroad_last_poll_timestamp_seconds < 120)
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No {{ $labels.service }} is polling"}
      - alert: WhichroadFallingBehind
        expr: service:whichroad_lag_offsets:sum > 10000 and deriv(service:whichroad_lag_offsets:sum[10m]) > 0
        for: 10m
        labels: {severity: page}
        annotations: {summary: "The {{ $labels.service }} is falling behind; add replicas"}
      - alert: WhichroadPartitionsHeld
        expr: sum by (service, cause) (whichroad_held_partitions) > 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "The {{ $labels.service }} has stopped consuming; its log says why"}
      - alert: WhichroadKafkaFailing
        expr: sum by (service) (increase(whichroad_kafka_failures_total[5m])) > 0
        for: 10m
        labels: {severity: page}
        annotations: {summary: "The {{ $labels.service }} keeps losing Kafka"}
      # The second part is for a loss that is found at start-up, before the first scrape.
      - alert: WhichroadRecordsExpired
        expr: >-
          sum by (service) (
            increase(whichroad_expired_offsets_total[1h]) > 0
            or (whichroad_expired_offsets_total > 0 unless whichroad_expired_offsets_total offset 1h)
          )
        labels: {severity: page}
        annotations: {summary: "Records expired before the {{ $labels.service }} read them; its log says which"}
      - alert: WhichroadRefusing
        expr: sum by (reason) (rate(whichroad_gateway_refusals_total{reason=~"over_limit|unavailable"}[10m])) > 0
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: "Senders keep being turned away ({{ $labels.reason }}); /api/refusals names them"}
      - alert: WhichroadRejecting
        expr: >-
          sum by (service) (rate(whichroad_records_rejected_total[10m]))
          / sum by (service) (rate(whichroad_records_in_total[10m])) > 0.01
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "The {{ $labels.service }} rejects over 1%; see `whichroad dead-letters`"}
      - alert: WhichroadRedisDown
        expr: min by (service) (whichroad_redis_up) == 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "The {{ $labels.service }} runs on the models that it has"}
      - alert: WhichroadUnmatched
        expr: >-
          sum(rate(whichroad_answers_total{status=~"unmatched|off_map"}[30m]))
          / sum(rate(whichroad_answers_total[30m])) > 0.1
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: "Over 10% of fixes find no road; check that the map covers the fleet"}
      - alert: WhichroadMapsDiffer
        expr: count(count by (map) (whichroad_map_info)) > 1
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: "Reconcilers are running on different maps"}
