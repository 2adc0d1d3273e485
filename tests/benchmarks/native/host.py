"""Serves the requests of lib/hosts.js for a Python library."""

import json
import os
import sys

REPLY_DESCRIPTOR = 3


def serve(start, prepare):
    """`start(threads)` gives the library's version, and `prepare(layer, layout)` gives a case.

    A case has `time(calls)`, which gives milliseconds a call, and `check(indices)`.
    """
    cases = {}

    def answer(request):
        method = request["method"]
        if method == "start":
            return start(request["threads"])
        if method == "prepare":
            layout = request["variant"].get("layout", "")
            cases[request["id"]] = prepare(request["layer"], layout)
            return layout
        if method == "release":
            return cases.pop(request["id"], None) is not None
        if method == "check":
            return cases[request["id"]].check(request["indices"])
        return [cases[request["id"]].time(calls) for calls in request["rounds"]]

    with os.fdopen(REPLY_DESCRIPTOR, "w") as replies:
        for line in sys.stdin:
            try:
                reply = {"result": answer(json.loads(line))}
            except Exception as error:
                reply = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(reply), file=replies, flush=True)
