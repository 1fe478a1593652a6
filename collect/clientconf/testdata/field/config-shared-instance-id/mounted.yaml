apiVersion: v1
kind: ConfigMap
metadata: {name: cfg}
data:
  application.yml: |
    spring.kafka.consumer:
      group-id: orders
      properties:
        group.instance.id: orders-1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: 4
  template:
    spec:
      volumes: [{name: c, configMap: {name: cfg}}]
      containers:
      - {name: app, image: a, volumeMounts: [{name: c, mountPath: /config}]}
