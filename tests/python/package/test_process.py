"""Exit, fork, the checker, and the plugins of vendors' wheels. Each test has a process of its own."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path

import weir
from support import BUILD, run_python


class Process(unittest.TestCase):
    def assert_prints(self, ran, text):
        self.assertEqual((ran.returncode, ran.stdout, ran.stderr), (0, text, ""))

    def test_exit_with_work_pending_running_and_held(self):
        ran = run_python("""
            import sys, threading, time, weir
            assert "numpy" not in sys.modules and "asyncio" not in sys.modules
            device = weir.Device()
            held, busy, endless, gate = device.create_stream(), device.create_stream(), device.create_stream(), weir.Event()
            buffer, started = device.allocate(64), threading.Event()
            held.wait(gate.hold())
            for stream in held, busy:
                for _ in range(2000):
                    stream.upload(buffer, bytearray(64))
                    stream.call(time.sleep, 0)
                    stream.notify(id)
            def forever():
                started.set()
                while True:
                    time.sleep(0.0001)
            endless.call(forever)
            threading.Thread(target=held.sync, daemon=True).start()
            started.wait()
            print("leaving")
        """)
        self.assert_prints(ran, "leaving\n")

    def test_a_forked_child_starts_afresh_and_the_parent_goes_on(self):
        ran = run_python("""
            import os, sys, warnings, weir
            warnings.simplefilter("ignore", DeprecationWarning)
            def round_trip(stream):
                word, buffer = bytearray(2), stream.allocate(2)
                stream.upload(buffer, b"ko")
                stream.download(word, buffer)
                stream.call(word.reverse)
                return word
            stream, gate = weir.Device().create_stream(), weir.Event().hold()
            stream.wait(gate)
            word = round_trip(stream)
            if not os.fork():
                try:
                    stream.sync()
                except weir.ForkedError:
                    with weir.Device().create_stream() as stream:
                        word = round_trip(stream)
                    print("child", word.decode())
                sys.exit()
            status = os.wait()[1]
            gate.signal()
            stream.sync()
            print("parent", word.decode(), status)
        """)
        self.assert_prints(ran, "child ok\nparent ok 0\n")

    def test_forks_while_host_functions_come_and_go(self):
        ran = run_python("""
            import os, warnings, weir
            warnings.simplefilter("ignore", DeprecationWarning)
            streams = [weir.Device().create_stream() for _ in range(4)]
            for _ in range(40):
                for stream in streams * 20:
                    stream.call(id, 0)
                if not os.fork():
                    with weir.Device().create_stream() as stream:
                        stream.call(os._exit, 7)
                assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
            print("done")
        """)
        self.assert_prints(ran, "done\n")

    def test_the_checker_finds_a_race_but_not_objects_that_python_owns(self):
        program = """
            import ctypes, weir
            device = weir.Device()
            first, second, buffer = device.create_stream(), device.create_stream(), device.allocate(4)
            with first.capture() as graph:
                first.upload(buffer, b"abcd")
            graph.launch(first)
            %s
            second.download(bytearray(4), buffer)
            device.sync()
            module = device.load_module(weir.PREFIX / "lib/weir/kernels/demo")
            ctypes.pythonapi.Py_IncRef(ctypes.py_object([first, buffer, graph, module, weir.Event()]))
        """
        command = weir.PREFIX / "bin/weir", "check", "--"
        ordered, racing = (run_python(program % wait, *command) for wait in ("second.wait(first)", "pass"))
        self.assertEqual(ordered.returncode, 0, ordered.stderr)
        self.assertNotEqual(racing.returncode, 0)
        self.assertNotIn("alive at exit", ordered.stderr + racing.stderr)

    def test_backends_and_devices_are_listed(self):
        program = """
            import os, weir
            weir.add_plugin_folder(os.environ["TEST_BUILD"] + "/tests/python/blocking")
            print([each[::2] for each in weir.backends() if each.name == "example"], weir.Device("example") in weir.devices())
        """
        no_drivers = {f"WEIR_{name}_DRIVER": "/nowhere" for name in ("CUDA", "HIP", "OPENCL")}
        self.assert_prints(run_python(program, **no_drivers), "[('example', 1)] True\n")

    def test_an_entry_point_is_found_with_nothing_imported_or_loaded_and_a_broken_one_harms_no_other(self):
        site = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="a site ")))
        for folder in "vendor/hal", "vendor-1.dist-info":
            (site / folder).mkdir(parents=True)
        (site / "vendor/__init__.py").write_text("raise SystemExit('imported')")
        (site / "vendor-1.dist-info/METADATA").write_text("Name: vendor\nVersion: 1\n")
        (site / "vendor-1.dist-info/entry_points.txt").write_text(
            "[weir.plugins]\nabsent = nowhere.hal\nempty = vendor\nexample = vendor.hal\n"
        )
        shutil.copy(BUILD / "tests/python/blocking/weir-example.so", site / "vendor/hal")
        ran = run_python(
            """
            import sys, weir, weir.__main__
            maps = open("/proc/self/maps").read()
            print("weir-example" in maps, weir.Device("example"), flush=True)
            sys.argv[1:] = "demo", "--device", "example", "--chunks", "1"
            weir.__main__.main()
            """,
            PYTHONPATH=f"{site}:{os.environ['PYTHONPATH']}",
        )
        self.assertRegex(ran.stdout, r"(?s)^False weir.Device\('example:0'\).*values are correct")
        self.assertRegex(ran.stderr, r"(?s)'absent' is left out: there is no package.*'empty' is left out")
