"""Uses the C library through ctypes, with no header or compiler: ffi.py LIBRARY."""

import ctypes as c
import struct
import sys
import threading
import unittest

ck = c.CDLL(sys.argv.pop(1))
ck.convkit_last_error.restype = c.c_char_p
ck.convkit_model_input_count.restype = c.c_size_t
Handle = c.c_void_p
FLOAT32, INVALID_ARGUMENT, BAD_MODEL, ABORTED, CAUSAL = 0, 1, 4, 6, 3
OnProgress = c.CFUNCTYPE(c.c_int32, c.c_void_p, c.c_double)
Axes = c.c_int64 * 3


class ConvOptions(c.Structure):
    _fields_ = [
        *((name, c.c_int32) for name in "layout weight_layout activation algorithm padding".split()),
        *((name, Axes) for name in "pad_before pad_after stride dilation output_padding".split()),
        ("groups", c.c_int64),
        ("bias", Handle),
        ("out", Handle),
    ]


class ValueInfo(c.Structure):
    _fields_ = [
        ("name", c.c_char_p),
        ("dtype", c.c_int32),
        ("rank", c.c_int32),
        ("shape", c.c_int64 * 8),
        ("axis_names", c.c_char_p * 8),
    ]


class RunOptions(c.Structure):
    _fields_ = [
        ("context", Handle),
        ("max_memory", c.c_int64),
        ("on_progress", OnProgress),
        ("user", c.c_void_p),
    ]


def field(tag, *parts):
    """A protobuf field: a number below 128, or fewer than 128 bytes."""
    if isinstance(parts[0], int):
        return bytes([tag * 8, parts[0]])
    body = b"".join(parts)
    return bytes([tag * 8 + 2, len(body)]) + body


def difference_model():
    """y[t] = x[t + 1] - x[t], on [1, 1, time]."""
    shape = field(2, field(1, field(1, 1)) * 2, field(1, field(2, b"time")))
    kind = field(2, field(1, field(1, 1), shape))
    sizes = field(1, 1) * 2 + field(1, 2)
    graph = [
        field(1, field(1, b"x"), field(1, b"w"), field(2, b"y"), field(4, b"Conv")),
        field(5, sizes, field(2, 1), field(8, b"w"), field(9, struct.pack("<2f", -1, 1))),
        field(11, field(1, b"x"), kind),
        field(12, field(1, b"y")),
    ]
    return field(1, 8) + field(7, *graph) + field(8, field(2, 17))


class Ffi(unittest.TestCase):
    def ok(self, status):
        self.assertEqual(status, 0, ck.convkit_last_error())

    def make(self, kind, function, *arguments):
        handle = Handle()
        self.ok(function(*arguments, c.byref(handle)))
        self.addCleanup(getattr(ck, f"convkit_{kind}_destroy"), handle)
        return handle

    def wrap(self, values, *shape):
        array = (c.c_float * len(values))(*values)
        sizes = (c.c_int64 * len(shape))(*shape)
        tensor = self.make("tensor", ck.convkit_tensor_wrap, array, FLOAT32, len(shape), sizes, None)
        tensor.array = array
        return tensor

    def load(self):
        file = difference_model()
        return self.make("model", ck.convkit_model_load, None, file, c.c_size_t(len(file)), None)

    def test_convolves_into_the_callers_memory(self):
        out = self.wrap([0] * 4, 4, 1)
        options = ConvOptions(padding=CAUSAL, bias=self.wrap([10], 1), out=out)
        x, weight = self.wrap([1, 4, 9, 16], 4, 1), self.wrap([-1, 1], 2, 1, 1)
        self.ok(ck.convkit_conv(None, x, weight, c.byref(options), None))
        self.assertEqual(list(out.array), [11, 13, 15, 17])

    def test_describes_and_runs_a_model(self):
        model, info, one = self.load(), ValueInfo(), c.c_size_t(1)
        self.assertEqual(ck.convkit_model_input_count(model), 1)
        self.ok(ck.convkit_model_describe_input(model, c.c_size_t(0), c.byref(info)))
        self.assertEqual((info.name, info.shape[: info.rank]), (b"x", [1, 1, -1]))
        self.assertEqual(info.axis_names[2], b"time")

        x, y = self.wrap([1, 4, 9, 16], 1, 1, 4), self.wrap([0] * 3, 1, 1, 3)
        self.ok(ck.convkit_model_run_into(model, c.byref(x), one, None, c.byref(y), one))
        self.assertEqual(list(y.array), [3, 5, 7])
        cancel = RunOptions(on_progress=OnProgress(lambda user, done: 1))
        status = ck.convkit_model_run_into(model, c.byref(x), one, c.byref(cancel), c.byref(y), one)
        self.assertEqual(status, ABORTED)

    def test_streams(self):
        stream = self.make("stream", ck.convkit_stream_create, self.load(), c.c_int64(2), None)
        y, length, one, joined = self.wrap([0] * 2, 1, 1, 2), c.c_int64(), c.c_size_t(1), []
        for piece in [1, 4], [9, 16], [25, 36]:
            x = c.byref(self.wrap(piece, 1, 1, 2))
            self.ok(ck.convkit_stream_push_into(stream, x, one, c.byref(y), one, c.byref(length)))
            joined += y.array[: length.value]
        self.assertEqual(joined, [3, 5, 7, 9, 11])

    def test_each_thread_has_its_own_last_error(self):
        status = ck.convkit_model_load(None, b"\xff", c.c_size_t(1), None, c.byref(Handle()))
        self.assertEqual(status, BAD_MODEL)
        seen = []
        thread = threading.Thread(
            target=lambda: seen.extend([ck.convkit_stream_reset(None), ck.convkit_last_error()])
        )
        thread.start()
        thread.join()
        self.assertEqual(seen, [INVALID_ARGUMENT, b"convkit_stream_reset: stream is NULL"])
        self.assertIn(b"loadModel", ck.convkit_last_error())


unittest.main()
