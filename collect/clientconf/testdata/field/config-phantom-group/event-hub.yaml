apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: k}
spec:
  triggers:
  - type: azure-eventhub
    metadata: {consumerGroup: eh}
