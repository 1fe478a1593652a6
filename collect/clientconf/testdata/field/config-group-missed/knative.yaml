apiVersion: sources.knative.dev/v1beta1
kind: KafkaSource
metadata: {name: k}
spec:
  consumerGroup: knative-group
  bootstrapServers:
  - k:9092
  topics: [a]
  sink: {ref: {group: serving.knative.dev, name: x}}
