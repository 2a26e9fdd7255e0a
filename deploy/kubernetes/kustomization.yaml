# Needs KEDA 2.13 or later, your own Kafka, Redis and PostgreSQL, a volume claim `whichroad-maps` that holds
# the map, and the secret `whichroad`. docs/operations.md has the commands.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [services.yaml, scaling.yaml, sign-in.yaml]  # add source.yaml to read your own topic
patches:
  - {path: pod.yaml, target: {kind: Deployment}}
configurations: [references.yaml]
replacements:
  - path: follow-settings.yaml
images:
  - {name: whichroad, newName: registry.example.com/whichroad, newTag: 0.1.0}
configMapGenerator:
  - name: whichroad
    literals:
      # KEDA connects from its own namespace, so this name, and those that the brokers advertise, must be full.
      - WHICHROAD_KAFKA=kafka.default.svc.cluster.local:9092
      - WHICHROAD_KAFKA_PROTOCOL=PLAINTEXT
      - WHICHROAD_KAFKA_SASL_MECHANISM=PLAIN
      # Certificates come from the secret `whichroad-kafka`.
      # - WHICHROAD_KAFKA_CA_FILE=/kafka/ca.crt
      # - WHICHROAD_KAFKA_CERT_FILE=/kafka/tls.crt
      # - WHICHROAD_KAFKA_KEY_FILE=/kafka/tls.key
      - WHICHROAD_KAFKA_PARTITIONS=6
      - WHICHROAD_TOPIC_PREFIX=whichroad.
      - WHICHROAD_REDIS=redis://redis:6379
      - WHICHROAD_MAP=/maps/region.osm.pbf
      # - WHICHROAD_GATEWAY_URL=https://fleet.example.com
      # - WHICHROAD_SOURCE_TOPIC=positions
      - WHICHROAD_HOST=0.0.0.0
      - WHICHROAD_METRICS_HOST=0.0.0.0
      - WHICHROAD_METRICS_PORT=9100
