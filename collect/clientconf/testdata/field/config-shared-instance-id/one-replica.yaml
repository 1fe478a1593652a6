apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: 1
  template:
    spec:
      containers:
      - name: app
        env:
        - {name: KAFKA_GROUP_ID, value: checkout}
        - {name: KAFKA_GROUP_INSTANCE_ID, value: one}
