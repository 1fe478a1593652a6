"""A poll loop on librdkafka, through confluent-kafka."""

from contextlib import closing

from confluent_kafka import Consumer, KafkaException, TopicPartition

import protocol


def run(member):
    with closing(Consumer(member.properties)) as consumer:
        consumer.subscribe(
            member.topics,
            on_assign=lambda _, partitions: member.report_partitions("assigned", partitions),
            on_revoke=lambda _, partitions: member.report_partitions("revoked", partitions),
            on_lost=lambda _, partitions: member.report_partitions("lost", partitions),
        )
        member.report("started")
        while not member.stopping:
            if due := member.due():
                consumer.resume([TopicPartition(*key) for key in due])
            message = consumer.poll(protocol.POLL_SECONDS)
            if message is None:
                continue
            if error := message.error():
                if error.fatal():
                    raise KafkaException(error)
                member.report("refused" if "JoinGroup failed" in error.str() else "error", error.str())
                continue
            try:
                handle(member, consumer, message)
            except KafkaException as failure:
                member.report("error", failure)


def handle(member, consumer, message):
    position = message.topic(), message.partition(), message.offset()
    if not member.handle(*position, message.timestamp()[1]):
        consumer.pause([TopicPartition(*position)])
        consumer.seek(TopicPartition(*position))
    elif member.commits_each_batch:
        consumer.commit(message, asynchronous=False)


protocol.serve(run)
