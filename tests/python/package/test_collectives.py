"""Every collective on two ranks, which are threads here, with the engine of a test plugin."""

import signal
import threading
import unittest
from array import array
from concurrent.futures import ThreadPoolExecutor

import weir
from support import BUILD, PATIENCE


class Rank:
    def __init__(self, device, shared_id, rank):
        # This waits for the other thread, and so shows that it lets go of the GIL.
        self.comm = weir.Communicator.from_id(device, shared_id, rank, 2, timeout=PATIENCE)
        self.device, self.stream = device, device.create_stream()

    def put(self, *values):
        """As a range that does not start its buffer."""
        part = self.device.allocate(256 + 4 * len(values))[256:]
        self.stream.upload(part, array("i", values))
        return part

    def get(self, buffer):
        values = array("i", bytes(buffer.size))
        self.stream.download(values, buffer)
        self.stream.sync(PATIENCE)
        return list(values)


class Collectives(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        weir.load_plugin(BUILD / "tests/variants/collectives.so")
        device = weir.Device("example")
        shared_id = weir.Communicator.make_id(device)
        cls.pool = cls.enterClassContext(ThreadPoolExecutor(2))
        cls.ranks = list(cls.pool.map(lambda rank: Rank(device, shared_id, rank), range(2)))
        cls.addClassCleanup(cls.ranks.clear)

    def results(self, name, size, *arguments, **keywords):
        """Rank r gives [10 r + 1, 10 r + 2], and has a destination of `size` zeros."""

        def run(each):
            dst, src = each.put(*[0] * size), each.put(10 * each.comm.rank + 1, 10 * each.comm.rank + 2)
            getattr(each.comm, name)(each.stream, dst, src, *arguments, **keywords)
            each.comm.barrier(each.stream)
            return each.get(dst)

        return list(self.pool.map(run, self.ranks))

    def test_each_collective(self):
        self.assertEqual(self.results("all_reduce", 2, "int32"), [[12, 14], [12, 14]])
        self.assertEqual(self.results("all_reduce", 2, weir.DataType.INT32, " Product"), [[11, 24], [11, 24]])
        self.assertEqual(self.results("reduce", 2, "torch.int32", "min", root=1), [[0, 0], [1, 2]])
        self.assertEqual(self.results("broadcast", 2, root=1), [[11, 12], [11, 12]])
        self.assertEqual(self.results("all_gather", 4), [[1, 2, 11, 12], [1, 2, 11, 12]])
        self.assertEqual(self.results("reduce_scatter", 1, "INT32"), [[12], [14]])
        self.assertEqual(self.results("all_to_all", 2), [[1, 11], [2, 12]])

    def test_messages(self):
        def swap(each):
            peer, received = 1 - each.comm.rank, each.put(0)
            each.comm.send_receive(each.stream, weir.Send(each.put(peer + 5), peer), weir.Receive(received, peer))
            return each.get(received)

        self.assertEqual(list(self.pool.map(swap, self.ranks)), [[5], [6]])

    def test_split_and_abort(self):
        alone, none = self.pool.map(lambda each: each.comm.split(None if each.comm.rank else 0), self.ranks)
        self.assertEqual((alone.rank, alone.ranks, alone.engine, none), (0, 1, self.ranks[0].comm.engine, None))
        alone.abort()
        with self.assertRaises(weir.CancelledError), alone, alone.device.create_stream() as stream:
            alone.barrier(stream)

    def test_the_wait_for_a_rank_that_never_comes_answers_ctrl_c(self):
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        device = self.ranks[0].device
        with self.assertRaises(KeyboardInterrupt) as caught:
            threading.Timer(0.02, signal.raise_signal, [signal.SIGINT]).start()
            weir.Communicator.from_id(device, weir.Communicator.make_id(device), 0, 2, timeout=PATIENCE)
        self.assertIsNone(caught.exception.__context__)

    def test_sizes_that_do_not_fit_are_refused(self):
        each = self.ranks[0]
        one, three = each.put(1), each.put(1, 2, 3)
        for words, call, arguments in [
            ("dst has blocks of 1 elements, and src of 3", each.comm.all_reduce, (one, three, "int32")),
            ("no whole number of int32 for each of 2 ranks", each.comm.all_gather, (three, one, "int32")),
            ("'complex64' is no DataType", each.comm.all_reduce, (one, one, "complex64")),
        ]:
            with self.subTest(words), self.assertRaisesRegex(ValueError, words):
                call(each.stream, *arguments)
