apiVersion: dapr.io/v1alpha1
kind: Component
metadata: {name: p}
spec:
  type: pubsub.kafka
  metadata:
  - name: brokers
    value: k:9092
  - name: consumerGroup
    value: dapr-g
  - name: heartbeatInterval
    value: 5s
  - name: saslPassword
    secretKeyRef: {name: a, key: b}
