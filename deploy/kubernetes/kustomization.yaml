# Needs KEDA, your own Kafka, Redis and PostgreSQL, a volume claim `whichroad-maps` that holds the map, and:
#   kubectl create secret generic whichroad --from-literal WHICHROAD_TOKEN=... --from-literal WHICHROAD_DATABASE=...
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [services.yaml, scaling.yaml]
patches:
  - {path: pod.yaml, target: {kind: Deployment}}
images:
  - {name: whichroad, newName: registry.example.com/whichroad, newTag: 0.1.0}
configMapGenerator:
  - name: whichroad
    literals:
      - WHICHROAD_KAFKA=kafka:9092
      - WHICHROAD_REDIS=redis://redis:6379
      - WHICHROAD_MAP=/maps/region.osm.pbf
      - WHICHROAD_HOST=0.0.0.0
      - WHICHROAD_METRICS_HOST=0.0.0.0
      - WHICHROAD_METRICS_PORT=9100
