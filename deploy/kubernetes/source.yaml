# Optional: reads positions from your own topic. List this file in kustomization.yaml, and set the topic there.
apiVersion: apps/v1
kind: Deployment
metadata: {name: source, labels: {app: whichroad}}
spec:
  selector: {matchLabels: {service: source}}
  template:
    metadata: {labels: {service: source}}
    spec: {containers: [{name: whichroad, args: [service, source]}]}
