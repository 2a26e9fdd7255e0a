# pod.yaml adds what all of them share.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway, labels: {app: whichroad}}
spec:
  selector: {matchLabels: {service: gateway}}
  template:
    metadata: {labels: {service: gateway}}
    spec: {containers: [{name: whichroad, args: [service, gateway]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: extractor, labels: {app: whichroad}}
spec:
  selector: {matchLabels: {service: extractor}}
  template:
    metadata: {labels: {service: extractor}}
    spec: {containers: [{name: whichroad, args: [service, extractor]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: encoder, labels: {app: whichroad}}
spec:
  selector: {matchLabels: {service: encoder}}
  template:
    metadata: {labels: {service: encoder}}
    spec: {containers: [{name: whichroad, args: [service, encoder]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: classifier, labels: {app: whichroad}}
spec:
  selector: {matchLabels: {service: classifier}}
  template:
    metadata: {labels: {service: classifier}}
    spec: {containers: [{name: whichroad, args: [service, classifier]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reconciler, labels: {app: whichroad}}
spec:
  selector: {matchLabels: {service: reconciler}}
  template:
    metadata: {labels: {service: reconciler}}
    spec: {containers: [{name: whichroad, args: [service, reconciler]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: archive, labels: {app: whichroad}}
spec:
  selector: {matchLabels: {service: archive}}
  template:
    metadata: {labels: {service: archive}}
    spec: {containers: [{name: whichroad, args: [service, archive]}]}
---
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec: {selector: {service: gateway}, ports: [{port: 5055}]}
---
apiVersion: v1
kind: Service
metadata: {name: archive}
spec: {selector: {service: archive}, ports: [{port: 8080}]}
