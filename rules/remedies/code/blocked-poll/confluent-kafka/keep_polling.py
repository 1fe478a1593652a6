"""Call consume(config, topics, handle) in place of your poll loop."""

import logging
import queue
import threading
import time

from confluent_kafka import Consumer, KafkaException, TopicPartition

MAX_WAITING = 1000  # records in memory for one partition


class Worker(threading.Thread):
    """One thread for one partition, so that its records stay in order."""

    def __init__(self, handle):
        super().__init__(daemon=True)
        self.handle, self.finished, self.stored = handle, None, None
        self.waiting, self.released, self.paused = queue.Queue(), threading.Event(), False
        self.start()

    def run(self):
        for message in iter(self.waiting.get, None):
            while not self.released.is_set():
                try:
                    self.handle(message)
                    self.finished = message
                    break
                except Exception:
                    logging.exception("Failed on offset %d of %s-%d", message.offset(), message.topic(), message.partition())
                    self.released.wait(1)


def consume(config, topics, handle):
    # By default a record is committed once it is polled, even if it still waits.
    consumer = Consumer({**config, "enable.auto.commit": True, "enable.auto.offset.store": False})
    workers = {}

    def store(worker):
        """Only the polling thread uses the consumer: a call from a worker can wait behind poll() for long."""
        if (finished := worker.finished) is not worker.stored:
            consumer.store_offsets(finished)
            worker.stored = finished

    def release(_, partitions):
        """Leaves waiting records to the next owner, and gives the running ones 5 s to finish."""
        leaving = [w for p in partitions if (w := workers.pop((p.topic, p.partition), None))]
        for worker in leaving:
            worker.released.set()
            worker.waiting.put(None)
        deadline = time.monotonic() + 5
        for worker in leaving:
            worker.join(max(0, deadline - time.monotonic()))
            store(worker)
        consumer.resume(partitions)  # a pause would outlast the rebalance

    consumer.subscribe(topics, on_revoke=release)
    try:
        while True:
            message = consumer.poll(0.1)
            if message is not None and message.error():
                if message.error().fatal():
                    raise KafkaException(message.error())
                logging.warning("%s", message.error())
            elif message is not None:
                partition = (message.topic(), message.partition())
                if partition not in workers:
                    workers[partition] = Worker(handle)
                workers[partition].waiting.put(message)
            for partition, worker in workers.items():
                store(worker)
                full = worker.waiting.qsize() >= (MAX_WAITING // 2 if worker.paused else MAX_WAITING)
                if full != worker.paused:
                    (consumer.pause if full else consumer.resume)([TopicPartition(*partition)])
                    worker.paused = full
    finally:
        consumer.close()
