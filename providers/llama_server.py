"""The child process that runs llama.cpp. It reads one order, prints its address, and lives as long as its parent."""

import json
import os
import sys
import threading

import psutil
import xllamacpp


def usable_cores() -> int:
    cores = psutil.cpu_count(logical=False) or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    return min(max(cores, 2), allowed)


def end_with_parent() -> None:
    sys.stdin.read()  # returns when the parent's end of the pipe closes, however the parent ended
    os._exit(0)


def main() -> None:
    order = json.loads(sys.stdin.readline())
    watch = threading.Thread(target=end_with_parent, daemon=True)
    watch.start()
    to_parent = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    params = xllamacpp.CommonParams()
    params.model.path = order["file"]
    params.n_ctx = order["window"]
    params.n_parallel = 1
    params.api_keys = [order["key"]]
    params.ui = params.endpoint_slots = False
    params.cache_ram_mib = 2048
    params.verbosity = 2  # warnings only, or the log would grow with every request
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = order["threads"] or usable_cores()
    server = xllamacpp.Server(params)
    print(server.listening_address, file=to_parent, flush=True)
    watch.join()


if __name__ == "__main__":
    main()
