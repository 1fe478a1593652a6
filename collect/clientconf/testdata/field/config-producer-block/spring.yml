spring:
  kafka:
    consumer:
      group-id: g
    producer:
      properties:
        max.poll.interval.ms: 600000
