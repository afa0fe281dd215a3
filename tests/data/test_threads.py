import threading

from farzoo.data.threads import map_in_threads


def test_a_finished_map_leaves_no_thread():
    threads = set(map_in_threads(lambda item: threading.current_thread(), range(100)))
    assert threads.isdisjoint(threading.enumerate())
