"""Call consume(config, producer_config, topics, handle) in place of your poll loop."""

import logging
import time

from confluent_kafka import Consumer, KafkaException, Producer

ATTEMPTS = 3


def consume(config, producer_config, topics, handle):
    # By default a record is committed once it is polled, even if handling it fails.
    consumer = Consumer({**config, "enable.auto.commit": True, "enable.auto.offset.store": False})
    producer = Producer({**producer_config, "enable.idempotence": True})
    consumer.subscribe(topics)
    try:
        while True:
            message = consumer.poll(1)
            if message is not None and message.error():
                if message.error().fatal():
                    raise KafkaException(message.error())
                logging.warning("%s", message.error())
            elif message is not None:
                handle_or_set_aside(message, handle, producer)
                consumer.store_offsets(message)
    finally:
        consumer.close()


def handle_or_set_aside(message, handle, producer):
    for attempt in range(ATTEMPTS):
        time.sleep(attempt)
        try:
            return handle(message)  # decode in here, so that bytes that do not parse are set aside too
        except Exception as error:
            why = f"{message.topic()}-{message.partition()}@{message.offset()}: {error!r}"
            logging.exception("Failed on %s", why)

    # The record is committed only once the broker has its copy.
    results = []
    producer.produce(
        message.topic() + "-dlt", key=message.key(), value=message.value(),
        headers=(message.headers() or []) + [("dead-letter", why)],
        on_delivery=lambda error, _: results.append(error),
    )
    producer.flush()
    if results != [None]:
        raise KafkaException(*results)
