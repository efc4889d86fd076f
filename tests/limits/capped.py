"""Runs command lines, each under a cap on memory and CPU time, and prints a line of JSON for each."""

import io
import json
import resource
import sys
import time
from contextlib import redirect_stderr, redirect_stdout

from napari_waveseg.cli import main

MEMORY_BYTES = 1 << 30
CPU_SECONDS = 10

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    for arguments in json.load(sys.stdin):
        hard = resource.getrlimit(resource.RLIMIT_CPU)[1]
        resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + CPU_SECONDS, hard))
        with redirect_stderr(io.StringIO()) as errors, redirect_stdout(io.StringIO()):
            status = main(arguments)
        print(json.dumps([status, errors.getvalue()]), flush=True)
