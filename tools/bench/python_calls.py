"""What a call from Python costs its caller: Weir on cpu, beside PyOpenCL on PoCL, in interleaved rounds."""

import argparse
import importlib
import statistics
import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import weir

CALLS = 2000
BYTES = 64
KERNEL = """__kernel void triple_plus_one(__global uint *values, uint count) {
  if (get_global_id(0) < count) values[get_global_id(0)] = 3 * values[get_global_id(0)] + 1;
}"""

# Each has Weir's statement and PyOpenCL's.
WORKLOADS = {
    "record": ("stream.record(event)", "cl.enqueue_marker(queue)"),
    "new_event": ("stream.record()", "cl.enqueue_marker(queue)"),
    "query": ("done.query()", "done.command_execution_status"),
    "query_pending": ("pending.query()", "pending.command_execution_status"),
    "wait": ("stream.wait(done)", "cl.enqueue_barrier(queue, wait_for=[done])"),
    "sync_idle": ("stream.sync()", "queue.finish()"),
    "copy64": ("stream.copy(a, b)", "cl.enqueue_copy(queue, a, b)"),
    "fill64": ("stream.fill(a, one)", f"cl.enqueue_fill_buffer(queue, a, one, 0, {BYTES})"),
    "launch": ("weir.launch(stream, 1, kernel, a, one)", "kernel(queue, (1,), None, a, one)"),
    "alloc": (f"stream.allocate({BYTES})", f"cl.Buffer(context, flags, {BYTES})"),
    # PyOpenCL's event waits when it is dropped, so they are kept.
    "upload64": ("stream.upload(a, array)", "kept.append(cl.enqueue_copy(queue, a, array, is_blocking=False))"),
}


@dataclass
class Contender:
    names: dict[str, Any]
    drain: Callable[[], object]

    def nanoseconds(self, statement: str) -> float:
        seconds = timeit.timeit(statement, globals=self.names, number=CALLS)
        self.drain()
        return seconds * 1e9 / CALLS


def on_weir(shared: dict[str, Any]) -> Contender:
    device = weir.Device("cpu")
    stream = device.create_stream()
    kernel = device.load_module(weir.PREFIX / "lib/weir/kernels/demo").get_kernel("triple_plus_one")
    names = dict(weir=weir, stream=stream, kernel=kernel, a=device.allocate(BYTES), b=device.allocate(BYTES))
    events = dict(event=weir.Event(), done=stream.record(), pending=weir.Event().hold())
    return Contender(shared | names | events, stream.sync)


def on_pocl(shared: dict[str, Any]) -> Contender:
    cl = importlib.import_module("pyopencl")
    platforms = [each for each in cl.get_platforms() if each.name == "Portable Computing Language"]
    if not platforms:
        sys.exit("The benchmark needs PoCL; on Debian that is pocl-opencl-icd.")
    context = cl.Context(platforms[0].get_devices()[:1])
    queue, flags = cl.CommandQueue(context), cl.mem_flags.READ_WRITE
    kernel = cl.Program(context, KERNEL).build().triple_plus_one
    kernel.set_scalar_arg_dtypes([None, shared["one"].dtype])
    kept: list[object] = []
    names = dict(cl=cl, context=context, queue=queue, flags=flags, kernel=kernel, kept=kept)
    buffers = dict(a=cl.Buffer(context, flags, BYTES), b=cl.Buffer(context, flags, BYTES))
    events = dict(done=cl.enqueue_marker(queue), pending=cl.UserEvent(context))

    def drain() -> None:
        queue.finish()
        kept.clear()

    return Contender(shared | names | buffers | events, drain)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    rounds = max(parser.parse_args().rounds, 1)
    numpy = importlib.import_module("numpy")
    shared = dict(one=numpy.uint32(1), array=numpy.zeros(BYTES, numpy.uint8))
    contenders = on_weir(shared), on_pocl(shared)
    print("| Call | Weir | PyOpenCL | Weir is |\n|---|---|---|---|")
    for name, statements in WORKLOADS.items():
        # The first round warms up.
        times = [[each.nanoseconds(text) for each, text in zip(contenders, statements)] for _ in range(rounds + 1)][1:]
        ours, theirs = map(statistics.median, zip(*times))
        verdict = f"{theirs / ours:.2f}x faster" if ours <= theirs else f"{ours / theirs:.2f}x slower"
        print(f"| `{name}` | {ours:,.0f} ns | {theirs:,.0f} ns | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
