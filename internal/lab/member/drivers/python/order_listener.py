"""A handler that waits as real ones do. The tests find each line by the answer that it ends with."""

import queue
import socket
import threading


def wait_until(way, release):
    """Waits in the given way until release, which another thread runs, returns."""
    orders, prices = queue.Queue(1), threading.Lock()
    service, peer = socket.socketpair()
    orders.put("first")
    prices.acquire()

    def refresh():
        release()
        orders.get()
        prices.release()
        peer.close()

    threading.Thread(target=refresh, name="price-refresher", daemon=True).start()
    with service:
        on_message(way, orders, prices, service)


def on_message(way, orders, prices, service):
    if way == "wait-queue":
        orders.put("order")  # wait-queue
    elif way == "wait-lock":
        prices.acquire()  # wait-lock
    else:
        service.recv(1)  # wait-socket
