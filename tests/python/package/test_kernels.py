"""Kernels and graphs."""

from array import array
from ctypes import c_uint32, c_uint64

import weir
from support import BUILD, PATIENCE, Bytes, OnDevice, death_of

KERNELS = BUILD / "tests/python/kernels"


class WithKernel(OnDevice):
    def setUp(self):
        super().setUp()
        self.kernel = self.device.load_module(KERNELS).get_kernel("triple_plus_one")

    def numbers(self, *values):
        return self.buffer_of(array("I", values).tobytes())

    def assert_numbers(self, buffer, *values):
        self.assertEqual(tuple(array("I", self.read(buffer))), values)


class Kernels(WithKernel):
    def test_a_number_of_items_is_covered(self):
        count = 3 * self.kernel.info.suggested_group_size[0] + 1
        buffer = self.numbers(*range(count))
        weir.launch(self.stream, count, self.kernel, buffer, c_uint32(count))
        self.assert_numbers(buffer, *range(1, 3 * count, 3))

    def test_a_config_a_range_and_bytes(self):
        buffer, config = self.numbers(1, 2, 3, 4, 5), weir.LaunchConfig(grid=1, block=[2])
        self.assertEqual((config.grid, config.block, config.shared_bytes), ((1, 1, 1), (2, 1, 1), 0))
        weir.launch(self.stream, config, self.kernel, buffer[4:], bytes(c_uint32(4)))
        self.assert_numbers(buffer, 1, 7, 10, 4, 5)

    def test_a_shaped_kernel_gets_its_shape_and_none_is_an_absent_buffer(self):
        kernel, out = self.device.load_module(KERNELS).get_kernel("number_items"), self.numbers(*[0] * 6)
        weir.launch(self.stream, 2, kernel, out, self.numbers(10))
        self.assert_numbers(out, 10, 11, 12, 13, 14, 15)
        weir.launch(self.stream, 2, kernel, out, None)
        self.assert_numbers(out, 0, 1, 2, 3, 4, 5)

    def test_an_image_loads_and_a_queued_launch_outlives_its_module(self):
        buffer, gate = self.numbers(1), self.hold()
        with self.device.load_module(KERNELS.with_suffix(".so").read_bytes()) as module:
            weir.launch(self.stream, 1, module.get_kernel("triple_plus_one"), buffer, c_uint32(1))
        gate.signal()
        self.assert_numbers(buffer, 4)

    def test_the_access_of_an_argument_reaches_weir(self):
        buffer, reader, gate = self.numbers(1), self.device.create_stream(), self.hold()
        for access, is_free in ("read", True), ("write", False):
            weir.launch(self.stream, 1, self.kernel, buffer.with_access(access), c_uint32(0))
            reader.wait_buffer(buffer, "read")
            self.assertEqual(reader.query(), is_free)
        gate.signal()

    def test_mistakes_are_named(self):
        buffer = self.numbers(1)
        for error, words, arguments in [
            (TypeError, "c_uint32.*argument 1, not int", (1, self.kernel, buffer, 1)),
            (TypeError, "a LaunchConfig or a number of items, not Kernel", (self.kernel, self.kernel)),
            (TypeError, "a Kernel, not int", (self.kernel, 1)),
            (ValueError, "count", (1, self.kernel, buffer, c_uint64(1))),
            (ValueError, "values", (1, self.kernel, None, c_uint32(1))),
            (weir.LimitExceededError, "must be in a Buffer", (1, self.kernel, buffer, bytes(5000))),
            (weir.LimitExceededError, "at most 128", (1, self.kernel, *[buffer] * 129)),
            (weir.LimitExceededError, "group", (2**63, self.kernel, buffer, c_uint32(1))),
        ]:
            with self.subTest(words), self.assertRaisesRegex(error, words):
                weir.launch(self.stream, *arguments)
        self.assertRaisesRegex(ValueError, "not 4294967296", weir.LaunchConfig, 2**32, 1)
        self.assertRaisesRegex(LookupError, "nowhere", self.device.load_module, "nowhere")


class Graphs(WithKernel):
    def test_capture_launch_and_update(self):
        first, second = self.numbers(1, 1, 1), self.numbers(2, 2, 2)
        with self.stream.capture("step") as graph:
            weir.launch(self.stream, 3, self.kernel, first, c_uint32(1))
            operation = self.stream.last_operation
        self.assert_numbers(first, 1, 1, 1)
        graph.launch(self.stream)
        graph.set_buffer(first, second)
        graph.set_value(operation, 1, c_uint32(3))
        graph.set_config(operation, weir.LaunchConfig(1, 2))
        graph.launch(self.stream)
        self.assert_numbers(first, 4, 1, 1)
        self.assert_numbers(second, 7, 7, 2)
        self.assertEqual(graph.info.operations, 1)
        self.assertIn("triple_plus_one", graph.to_dot())
        self.assertRaisesRegex(ValueError, "whole buffers", graph.set_buffer, first, second[4:])

    def test_a_graph_keeps_its_arrays_and_functions_until_it_is_closed(self):
        source, target, seen = Bytes(b"a.b."), bytearray(2), []
        death = death_of(source)
        with self.stream.capture() as graph, self.stream.allocate(2) as temporary:
            self.stream.call(bytearray.reverse, source)
            self.stream.upload(temporary, memoryview(source)[::2])
            self.stream.download(target, temporary)
            self.stream.call(lambda: seen.append(bytes(target)))
        del source
        for _ in range(2):
            self.stream.sync(PATIENCE)
            graph.launch(self.stream)
        self.assertFalse(death.is_set())
        graph.close()
        self.assert_dies(death)
        self.stream.sync(PATIENCE)
        self.assertEqual(seen, [b"..", b"ab"])

    def test_an_exception_discards_the_capture(self):
        buffer, before = self.numbers(1), weir.count_objects().graphs
        with self.assertRaises(weir.UnsupportedError), self.stream.capture() as graph:
            self.stream.fill(buffer, 0)
            self.stream.sync()
        self.assertEqual(weir.count_objects().graphs, before)
        self.assertRaises(weir.StaleHandleError, graph.launch, self.stream)
        self.assert_numbers(buffer, 1)
