"""NumPy's arrays, of every layout, up and down."""

import random

import numpy as np
import weir
from support import PATIENCE, OnDevice, death_of

TYPES = ["u1", "f2", "f4", ">i8", "c16", "?", "S3", [("Odd", "u1"), ("pair", "f4", 2)]]


def random_view(chooser):
    """A way to view an array, and a shape that it suits."""
    shape = [chooser.choice([1, 2, 3, 5]) for _ in range(chooser.randint(0, 4))] + [chooser.choice([1, 4, 70])]
    steps = [chooser.choice([1, 1, 1, 2, -1, -2]) for _ in shape]
    slices = tuple(slice(chooser.choice([None, None, 1]), None, step) for step in steps)
    axes = chooser.sample(range(len(shape)), len(shape)) if chooser.random() < 0.3 else range(len(shape))
    return lambda array: array[slices].transpose(axes), shape


class Arrays(OnDevice):
    def check(self, view, shape, dtype):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        source = np.frombuffer(random.Random(size).randbytes(size), "u1")
        source = (source & 1 if dtype == "?" else source).view(dtype).reshape(shape)
        got, wanted = np.zeros(shape, dtype), np.zeros(shape, dtype)
        view(wanted)[...] = view(source)
        for staged in False, True:
            with self.stream.allocate(view(source).nbytes) as buffer:
                self.stream.fill(buffer, 0)
                self.stream.upload(buffer, view(source), staged=staged)
                self.stream.download(view(got), buffer)
                self.assertEqual(self.read(buffer), view(source).tobytes())
            self.assertEqual(got.tobytes(), wanted.tobytes())

    def test_named_layouts(self):
        for name, view, shape in [
            ("contiguous", lambda a: a, (3, 5)),
            ("scalar", lambda a: a, ()),
            ("empty", lambda a: a[:0, ::2], (3, 5)),
            ("Fortran", lambda a: a.T, (3, 5, 7)),
            ("backwards", lambda a: a[::-1, ::-1], (3, 5)),
            ("wide rows", lambda a: a[::2, 3:90], (5, 100)),
            ("wide rows backwards", lambda a: a[::-1], (5, 100)),
            ("slices of wide rows", lambda a: a[1:, 1:4, :80], (3, 5, 100)),
            ("slices within rows", lambda a: a.transpose(1, 0, 2), (3, 5, 100)),
            ("six dimensions", lambda a: a[::2, 1:, ::-1, :2, 1:, ::2], (3,) * 6),
            ("large", lambda a: a.T, (300, 700)),
        ]:
            with self.subTest(name):
                self.check(view, shape, "f4")

    def test_random_layouts(self):
        for seed in range(200):
            chooser = random.Random(seed)
            with self.subTest(seed=seed):
                self.check(*random_view(chooser), chooser.choice(TYPES))

    def test_a_broadcast_array_goes_up_and_not_down(self):
        array = np.broadcast_to(np.arange(32, dtype="f4"), (3, 32))
        buffer = self.device.allocate(array.nbytes)
        self.stream.upload(buffer, array)
        self.assertEqual(self.read(buffer), array.tobytes())
        self.assertRaisesRegex(ValueError, "read-only", self.stream.download, array, buffer)

    def test_objects_are_refused(self):
        for dtype in object, [("name", object)]:
            with self.assertRaisesRegex(ValueError, "Python objects"):
                self.stream.download(np.empty(1, dtype), self.device.allocate(8))

    def test_a_temporary_view_keeps_its_base(self):
        base, gate = np.arange(8, dtype="u1"), self.hold()
        death, buffer = death_of(base), self.device.allocate(4)
        self.stream.upload(buffer, base[::-2])
        del base
        self.assertFalse(death.is_set())
        gate.signal()
        self.assert_dies(death)
        self.assertEqual(self.read(buffer), bytes([7, 5, 3, 1]))

    def test_numpy_reads_pinned_memory_in_place(self):
        buffer = self.device.allocate(16, "pinned")
        array = np.frombuffer(buffer, "f8")
        self.stream.fill(buffer, np.float64(2.5))
        self.stream.sync(PATIENCE)
        self.assertEqual((array.ctypes.data, list(array)), (buffer.address, [2.5, 2.5]))

    def test_numpys_types_name_weirs(self):
        for given in np.float32, np.dtype("f4"):
            self.assertIs(weir.DataType.of(given), weir.DataType.FLOAT32)
        for kind in set(weir.DataType) - {weir.DataType.BFLOAT16}:
            self.assertEqual(kind.itemsize, np.dtype(kind.name.lower()).itemsize)
        self.assertRaises(ValueError, weir.DataType.of, np.dtype(">f4"))
