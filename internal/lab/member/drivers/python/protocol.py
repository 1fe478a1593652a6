"""One member's side of the driver protocol, which the Go package member describes."""

import itertools
import logging
import os
import queue
import sys
import threading
import time

import order_listener

POLL_SECONDS = 0.5
RETRY_SECONDS = 1

_tickets = itertools.count()
_answers = {}


class Member:
    def __init__(self, member_id, topics, *settings):
        self.id = member_id
        self.topics = topics.split(",")
        self.properties = dict(setting.split("=", 1) for setting in settings)
        self.commits_each_batch = self.properties.pop("lab.style", "") == "commit-each-batch"
        self.properties.pop("lab.host", None)
        self.stopping = False
        self._resume_at = {}

    def keyword_arguments(self, assignors):
        """Returns the properties as kafka-python and aiokafka take them."""

        def typed(key, text):
            if key == "partition.assignment.strategy":
                return [assignors[name] for name in text.split(",")]
            if key == "bootstrap.servers":
                return text.split(",")
            return int(text) if text.isdigit() else {"true": True, "false": False}.get(text, text)

        return {key.replace(".", "_"): typed(key, text) for key, text in self.properties.items()}

    def live(self, body):
        try:
            body(self)
            self.report("ended")
        except Exception as failure:
            logging.exception("The consumer ended")
            self.report("ended", repr(failure))

    def handle(self, topic, partition, offset, timestamp):
        """Runs the handler and tells whether the record is done."""
        answer = self._ask(topic, partition, offset, timestamp)
        if answer.startswith("wait-"):
            order_listener.wait_until(answer, lambda: self._ask(topic, partition, offset, timestamp))
        elif answer != "done":
            self._resume_at[topic, partition] = time.monotonic() + RETRY_SECONDS
            return False
        return True

    def _ask(self, *record):
        ticket = str(next(_tickets))
        answer = _answers[ticket] = queue.SimpleQueue()
        self._write("record", ticket, *record)
        return answer.get()

    def due(self):
        """Returns, once, each (topic, partition) whose failed record should be tried again."""
        due = [key for key, at in self._resume_at.items() if at < time.monotonic()]
        for key in due:
            del self._resume_at[key]
        return due

    def report(self, kind, text=""):
        self._write(kind, " ".join(str(text).split()))

    def report_partitions(self, kind, partitions):
        self.report(kind, " ".join(f"{p.topic}:{p.partition}" for p in partitions))

    def _write(self, kind, *fields):
        line = "\t".join(map(str, (kind, self.id, *fields))) + "\n"
        os.write(sys.stdout.fileno(), line.encode())


def serve(body):
    members = {}
    for line in sys.stdin:
        command, subject, *rest = line.rstrip("\n").split("\t")
        if command == "start":
            members[subject] = Member(subject, *rest)
            threading.Thread(target=members[subject].live, args=(body,), daemon=True).start()
        elif command == "stop":
            members[subject].stopping = True
        else:
            _answers.pop(subject).put(rest[0])
