"""Usage: launch.py LIBWEIR DEVICE IMAGE, with a pickled list of cases as input.

Runs each on the device, and writes one pickled outcome as each ends, so that a crash can be laid at one kernel's door.
An outcome is the contents of the written buffers, or a Failure. The reference's devices are `forwards` and `backwards`.
"""

import ctypes as c
import os
import pickle
import sys

from case import Failure

READ, READ_WRITE = 1, 3
FOREVER = c.c_uint64(2**64 - 1)
Triple = c.c_uint32 * 3


class Grid(c.Structure):
    _fields_ = [
        ("size", c.c_size_t),
        ("groups", Triple),
        ("group_size", Triple),
        ("shared_bytes", c.c_uint64),
        ("flags", c.c_uint64),
    ]


class Argument(c.Structure):
    _fields_ = [
        ("buffer", c.c_uint64),
        ("value", c.c_char_p),
        ("offset", c.c_size_t),
        ("length", c.c_size_t),
        ("access", c.c_uint32),
        ("reserved", Triple),
    ]


class Weir:
    def __init__(self, library, device, image):
        self.library = c.CDLL(library)
        self.library.weir_last_error.restype = c.c_char_p
        self.device = self.make("weir_device_select", device.encode())
        self.module = self.make("weir_module_load_file", self.device, image.encode())

    def call(self, function, *arguments):
        if getattr(self.library, function)(*arguments):
            raise Failure(function, self.library.weir_last_error().decode(errors="replace"))

    def make(self, function, *arguments):
        handle = c.c_uint64()
        self.call(function, *arguments, c.byref(handle))
        return handle

    def argument(self, parameter):
        if parameter.data is None:
            return Argument()
        if parameter.macro == "VALUE":
            return Argument(value=parameter.data, length=len(parameter.data))
        size = c.c_size_t(len(parameter.data))
        buffer = self.make("weir_buffer_alloc", self.device, 0, size)
        self.call("weir_upload", self.stream, buffer, c.c_size_t(0), parameter.data, size)
        return Argument(buffer=buffer, access=READ_WRITE if parameter.written else READ)

    def contents(self, argument, size):
        host = c.create_string_buffer(size)
        self.call("weir_download", self.stream, host, c.c_uint64(argument.buffer), c.c_size_t(0), c.c_size_t(size))
        self.call("weir_stream_sync", self.stream, FOREVER)
        return host.raw

    def run(self, case):
        self.stream = self.make("weir_stream_create", self.device, None)  # a launch that fails takes its stream with it
        kernel = self.make("weir_module_kernel", self.module, case.name.encode())
        grid = Grid(c.sizeof(Grid), Triple(*case.groups), Triple(*case.group_size), case.shared_bytes)
        arguments = (Argument * len(case.parameters))(*map(self.argument, case.parameters))
        self.call("weir_launch", self.stream, kernel, c.byref(grid), arguments, c.c_size_t(len(arguments)))
        outputs = [self.contents(a, len(p.data)) for a, p in zip(arguments, case.parameters) if p.written]
        for argument in arguments:
            if argument.buffer:
                self.call("weir_buffer_release", c.c_uint64(argument.buffer))
        return outputs


class Reference:
    def __init__(self, image, backwards):
        self.library, self.backwards = c.CDLL(image), backwards

    def run(self, case):
        memory = [p.data and c.create_string_buffer(p.data, len(p.data)) for p in case.parameters]
        arguments = (c.c_void_p * len(memory))(*(block and c.addressof(block) for block in memory))
        kernel, grid = self.library[f"reference_call_{case.name}"], (Triple(*case.groups), Triple(*case.group_size))
        self.library.reference_launch(kernel, arguments, *grid, c.c_uint64(case.shared_bytes), self.backwards)
        return [block.raw for block, parameter in zip(memory, case.parameters) if parameter.written]


def main(library, device, image):
    cases, results = pickle.load(sys.stdin.buffer), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # drivers print
    is_reference = device in ("forwards", "backwards")
    runner = Reference(image, device == "backwards") if is_reference else Weir(library, device, image)
    for case in cases:
        try:
            outcome = runner.run(case)
        except Failure as failure:
            outcome = failure
        pickle.dump(outcome, results)
        results.flush()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Failure as failure:
        sys.exit(str(failure))
