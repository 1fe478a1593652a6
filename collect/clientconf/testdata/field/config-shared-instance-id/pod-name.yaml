apiVersion: apps/v1
kind: StatefulSet
metadata: {name: app}
spec:
  replicas: 3
  template:
    spec:
      containers:
      - name: app
        env:
        - {name: KAFKA_GROUP_ID, value: checkout}
        - name: POD
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - {name: KAFKA_GROUP_INSTANCE_ID, value: "c-$(POD)"}
