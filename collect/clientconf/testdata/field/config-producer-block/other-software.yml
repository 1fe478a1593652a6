spring.kafka.consumer.group-id: g
rocketmq.producer.group: x
rocketmq.producer.heartbeat-interval: 5
