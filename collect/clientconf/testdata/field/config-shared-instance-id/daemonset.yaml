apiVersion: apps/v1
kind: DaemonSet
metadata: {name: app}
spec:
  template:
    spec:
      containers:
      - name: app
        env:
        - {name: KAFKA_GROUP_ID, value: checkout}
        - {name: KAFKA_GROUP_INSTANCE_ID, value: one}
