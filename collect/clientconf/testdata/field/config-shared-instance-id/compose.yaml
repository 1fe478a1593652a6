services:
  a:
    image: x
    deploy: {replicas: 3}
    environment:
      KAFKA_GROUP_ID: g
      KAFKA_GROUP_INSTANCE_ID: one
  b:
    image: y
    environment:
      KAFKA_GROUP_ID: h
      KAFKA_GROUP_INSTANCE_ID: two
