"""What needs a process of its own: compiling the bridge, the checker, switches and forks."""

import os
import tempfile
import unittest

import weir
from support import run_python

CHECK = str(weir.PREFIX / "bin" / "weir"), "check", "--"


class Processes(unittest.TestCase):
    def test_a_compiler_that_is_missing_or_fails_is_named_and_nothing_is_cached(self):
        with tempfile.TemporaryDirectory() as cache:
            ran = run_python(
                """
import importlib, os, sys
for compiler in 'no-such-compiler', 'sh -c "echo too old; exit 1"':
    os.environ.update(CXX=compiler, XDG_CACHE_HOME=%r)
    try:
        weir.torch._build.load_bridge()
    except weir.torch.BuildError as error:
        print(error)
"""
                % cache
            )
            self.assertRegex(ran.stdout, r"no-such-compiler: No such file.* CXX(.|\n)*\ntoo old\n")
            self.assertEqual([each for each in os.listdir(f"{cache}/weir") if not each.endswith(".lock")], [])

    def test_without_a_device_the_cpu_works_and_the_first_use_says_why(self):
        source = "torch.ones(1, requires_grad=True).sum().backward(); print(torch.weir.is_available())\n"
        ran = run_python(source + "torch.ones(1, device='weir')", env={**os.environ, "WEIR_DEVICE": "nothing"})
        self.assertEqual(ran.stdout, "False\n")
        self.assertIn("there is no plugin weir-nothing.so", ran.stderr)

    def test_a_recovery_through_weir_leaves_lost_tensors_unreadable(self):
        source = """
import contextlib
values, stream = torch.zeros(99, device="weir"), weir.torch.stream_of()
stream.call(lambda: 1 / 0)
values.fill_(1)
with contextlib.suppress(weir.FailedError):
    stream.recover()
print("recovered", flush=True)
print(values.sum().item())
"""
        ran = run_python(source)
        self.assertEqual((ran.stdout, "division by zero" in ran.stderr), ("recovered\n", True))

    def test_the_checker_finds_nothing_in_a_program_that_forks_and_ends_with_everything_alive(self):
        source = """
import ctypes
side, layer = torch.Stream(), torch.nn.Linear(3, 3).to("weir")
for (batch,) in torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.ones(4, 3)), 2, num_workers=1, pin_memory=True):
    assert batch.is_pinned()
    layer(batch.to("weir", non_blocking=True)).sum().backward()
assert layer.bias.grad.tolist() == [4] * 3
ctypes.pythonapi.Py_IncRef(ctypes.py_object([layer, batch, side.record_event()]))
"""
        ran = run_python(source, *CHECK, env={**os.environ, "WEIR_TORCH_FALLBACKS": " On "})
        self.assertEqual(ran.returncode, 0, ran.stderr)
        self.assertRegex(ran.stderr, r"\d\.\d+ +2 aten::addmm.out\n")

    def test_the_checker_finds_a_missing_wait_between_torchs_streams(self):
        source = """
values, source = torch.empty(99, device="weir"), torch.ones(99).pin_memory()
torch.accelerator.synchronize()
for stream in torch.Stream(), torch.Stream():
    with stream:
        values.copy_(source, non_blocking=True)
torch.accelerator.synchronize()
"""
        ran = run_python(source, *CHECK)
        self.assertRegex(ran.stderr, "a race(.|\n)*PyTorch's 1(.|\n)*PyTorch's 2")
        self.assertNotIn("alive", ran.stderr)
