apiVersion: acme.io/v1
kind: Pipeline
metadata: {name: p}
source:
  brokers: [k:9092]
  consumerGroup: top-g
