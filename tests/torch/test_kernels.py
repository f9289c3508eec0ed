"""Operators that have kernels of Weir, and graphs of them."""

import ctypes
import subprocess
import tempfile
import unittest
from pathlib import Path

import torch
import weir.torch
from support import Case, held, needs_kernels, operators_on_cpu

VENDORS = """
#include <weir/kernel.h>
WEIR_KERNEL(leaky, WEIR_BUFFER(float, out), WEIR_BUFFER(const float, x), WEIR_VALUE(float, slope), WEIR_VALUE(uint64_t, n)) {
  WEIR_FOR_X (i, n) out[i] = x[i] > 0 ? x[i] : x[i] * slope;
}
WEIR_KERNEL(backwards, WEIR_BUFFER(float, out), WEIR_BUFFER(const float, x), WEIR_VALUE(uint64_t, n)) {
  WEIR_FOR_X (i, n) out[i] = x[n - 1 - i];
}
"""


def arithmetic(a, b):
    into = torch.zeros(6, 70, 2, device=a.device)
    torch.sub(a, b[0], alpha=0.3, out=into[..., 1])
    into[1:, 1:, 0].add_(b[1:, 1:]).mul_(1.1).relu_()
    return [a + b, 2 * a.t(), (-a).relu(), a.t() * b.t()[:1], a[:0] + 1, a[0, 1] - 7, into]


@needs_kernels
class Kernels(Case):
    def test_the_bridges_own_are_queued_and_give_the_cpus_bits_and_layouts(self):
        a, b = torch.randn(2, 6, 70)
        a[0, :3] = torch.tensor([float("nan"), float("inf"), -0.0])
        there = a.to("weir"), b.to("weir")
        operators_on_cpu()
        with held():
            results = arithmetic(*there)
        self.assertEqual(operators_on_cpu(), set())
        for mine, theirs in zip(results, arithmetic(a, b), strict=True):
            self.assert_same(mine, theirs)
            self.assertEqual(mine.stride(), theirs.stride())

    def test_other_types_and_mistakes_are_left_to_the_cpu(self):
        values = torch.ones(3, device="weir")
        self.assert_same(values + values.double(), torch.full((3,), 2.0).double())
        self.assert_same(values * 1j, torch.full((3,), 1j))
        self.assertRaises(RuntimeError, torch.add, values, values[:2], out=values)

    def test_a_replacement_can_decline_numbers_and_cannot_lose_a_gradient(self):
        seen = []
        weir.torch.replace("div.out")(lambda a, b, *, out: seen.append(b.device.type) or NotImplemented)
        self.assert_same(torch.ones(3, device="weir").half() / 70000, torch.ones(3).half() / 70000)
        self.assertEqual(seen, ["cpu"])
        for name in "softmax.int", "linear":
            self.assertRaisesRegex(ValueError, "of other operators", weir.torch.replace, name)

    def test_a_vendor_replaces_operators_in_a_few_lines(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "k.c").write_text(VENDORS)
            device = weir.torch.device_of()
            subprocess.run(
                [weir.PREFIX / "bin/weir", "build-kernel", "--quiet", "--unchecked", "--for", device.backend, "k.c"],
                cwd=folder,
                check=True,
            )
            weir.torch.replace_elementwise("leaky_relu.out", f"{folder}/k", "leaky")
            backwards = device.load_module(f"{folder}/k").get_kernel("backwards")
            self.assertRaises(weir.NotFoundError, weir.torch.replace_elementwise, "sinh.out", f"{folder}/k", "sinh")
            for name, why in ("sinh", "out form"), ("sum.IntList_out", "only tensors"), ("sinn", "no operator"):
                self.assertRaisesRegex(ValueError, why, weir.torch.replace_elementwise, name, f"{folder}/k", "leaky")

            @weir.torch.replace("flip")
            def flip(x, dims):
                if x.dtype != torch.float32 or x.dim() != 1 or not x.numel() or not dims:
                    return NotImplemented
                out, x = torch.empty_like(x), x.contiguous()
                buffers = weir.torch.buffer_of(out, "write"), weir.torch.buffer_of(x, "read")
                weir.launch(weir.torch.stream_of(x.device), len(x), backwards, *buffers, ctypes.c_uint64(len(x)))
                return out

            source = torch.randn(300)
            there = source.to("weir")
            operators_on_cpu()
            results = torch.nn.functional.leaky_relu(there, 0.25).flip(0), there.view(3, 100).flip(1)
        self.assertEqual([each[:2] for each in weir.torch.fallbacks()], [("aten::flip", 1)])
        self.assert_same(results[0], torch.nn.functional.leaky_relu(source, 0.25).flip(0))
        self.assert_same(results[1], source.view(3, 100).flip(1))


@needs_kernels
@unittest.skipUnless(hasattr(torch.accelerator, "Graph"), "this PyTorch has no torch.accelerator.Graph")
class Graphs(Case):
    def test_a_replay_computes_on_the_present_contents(self):
        a, b, graph = torch.zeros(6, 70, device="weir"), torch.zeros(6, 70, device="weir"), torch.accelerator.Graph()
        before = self.settled_bytes()
        with torch.Stream(), graph:
            self.assertTrue(torch.weir.is_current_stream_capturing())
            results = arithmetic(a, b)
        for _ in range(3):
            sources = torch.randn(2, 6, 70)
            a.copy_(sources[0]), b.copy_(sources[1])
            graph.replay()
            for mine, theirs in zip(results, arithmetic(*sources), strict=True):
                self.assert_same(mine, theirs)
        del results, mine, graph
        torch.accelerator.empty_cache()
        self.assertEqual(self.settled_bytes(), before)

    def test_what_runs_on_the_cpu_is_refused_by_name(self):
        values = torch.ones(99, device="weir")
        unpinned = lambda: values.copy_(torch.ones(99), non_blocking=True)  # noqa: E731
        for work, name in (
            (values.sinh, "aten::sinh.out"),
            *((each, "a copy") for each in (values.cpu, values.double, unpinned)),
        ):
            graph = torch.accelerator.Graph()
            with self.assertRaisesRegex(RuntimeError, f"cannot capture {name}"), graph:
                values.add_(1)
                work()
            self.assertRaisesRegex(RuntimeError, "had an error", graph.replay)
        self.assertEqual(values.sum().item(), 99)
