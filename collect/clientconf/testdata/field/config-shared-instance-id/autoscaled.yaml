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
        - {name: KAFKA_GROUP_INSTANCE_ID, value: one}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: h}
spec:
  scaleTargetRef: {kind: Deployment, name: app}
  maxReplicas: 6
