apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  template:
    spec:
      containers:
      - name: app
        env:
        - {name: KAFKA_GROUP_ID, value: checkout}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: k}
spec:
  scaleTargetRef: {name: app}
  triggers:
  - type: kafka
    metadata: {bootstrapServers: "k:9092", consumerGroup: checkout, topic: t}
