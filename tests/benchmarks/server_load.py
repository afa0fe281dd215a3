"""The server under load: latency for one client, then errors, throughput and memory for many.

    python tests/benchmarks/server_load.py MODEL IMAGES [--clients N] [--seconds S] [--device D]

It starts `farzoo serve` on loopback. Each client keeps one connection, and posts one file after another as
a form. The clients share the server's cores. Last, for comparison, `predict` labels the same files.
Memory is the resident set, as `ps` gives it. The exit code is 1 if any request failed.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import farzoo
from farzoo.data.walk import require_images

MOST_FILES = 256
SAMPLES = 12
BOUNDARY = "a-boundary-that-no-image-holds"


def form(path):
    head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="images"; filename="image"\r\n\r\n'
    return head.encode() + path.read_bytes() + f"\r\n--{BOUNDARY}--\r\n".encode()


@contextmanager
def server(model, device):
    """Yields its process id and its port."""
    command = [sys.executable, "-m", "farzoo", "serve", model, "--port", "0", "--device", device]
    environment = {**os.environ, "FARZOO_TOKEN": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            while not (address := re.search(r"127\.0\.0\.1:(\d+)", line := process.stderr.readline())):
                if not line:
                    sys.exit("The server did not start.")
                sys.stderr.write(line)
            ThreadPoolExecutor(1).submit(sys.stderr.writelines, process.stderr)
            yield process.pid, int(address[1])
        finally:
            process.terminate()
            process.wait()


def client(port, bodies, seconds):
    """Each request's status or error, and its duration."""
    headers, results = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}, []
    end = time.perf_counter() + seconds
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        for body in cycle(bodies):
            if (start := time.perf_counter()) > end:
                return results
            try:
                connection.request("POST", "/predict", body, headers)
                response = connection.getresponse()
                response.read()
                outcome = response.status
            except (OSError, HTTPException) as error:
                connection.close()
                outcome = type(error).__name__
            results.append((outcome, time.perf_counter() - start))


def megabytes(pid):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) * 1024 / 10**6


def report(title, results, seconds):
    """Prints a line, and returns the number of errors."""
    errors = Counter(outcome for outcome, _ in results if outcome != 200)
    p50, p99 = np.percentile([1000 * duration for _, duration in results], [50, 99])
    print(
        f"{title}: {len(results)} requests, {errors.total()} errors{f' {dict(errors)}' if errors else ''}, "
        f"{(len(results) - errors.total()) / seconds:.1f} images/s, p50 {p50:.1f} ms, p99 {p99:.1f} ms"
    )
    return errors.total()


def load_test(port, pid, bodies, clients, seconds):
    client(port, bodies, seconds / 30)  # to warm up
    alone = client(port, bodies, seconds / 3)
    errors = report("1 client", alone, sum(duration for _, duration in alone))

    start, memory = time.perf_counter(), {0: megabytes(pid)}
    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client, port, bodies[n:] + bodies[:n], seconds) for n in range(clients)]
        for moment in np.linspace(0, seconds, SAMPLES + 1)[1:]:
            time.sleep(max(0, start + moment - time.perf_counter()))
            memory[moment] = megabytes(pid)
        together = [result for one in running for result in one.result()]
    errors += report(f"{clients} clients", together, time.perf_counter() - start)
    print("seconds  " + "".join(f"{moment:7.1f}" for moment in memory))
    print("memory MB" + "".join(f"{size:7.0f}" for size in memory.values()))
    return errors


def predict_rate(model, device, files, seconds):
    predictor = farzoo.load(model, device=device)
    stream = predictor.stream(cycle(files))
    list(islice(stream, predictor.batch_size))  # to warm up
    count, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        count += len(list(islice(stream, predictor.batch_size)))
    return count / (time.perf_counter() - start)


def main(model, images, clients, seconds, device):
    files = list(require_images([images]))[:MOST_FILES]
    bodies = [form(path) for path in files]
    print(f"{model}, {len(files)} files of {np.mean([len(body) for body in bodies]) / 1000:.0f} kB")
    with server(model, device) as (pid, port):
        errors = load_test(port, pid, bodies, clients, seconds)
    print(f"predict: {predict_rate(model, device, files, seconds / 3):.1f} images/s")
    return 1 if errors else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("images", type=Path)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--device", default="auto")
    sys.exit(main(**vars(parser.parse_args())))
