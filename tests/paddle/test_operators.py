"""Whole programs on the device give what they give on Paddle's cpu."""

import tempfile
import threading

import numpy as np
import paddle
from agree import Agreement, numbers, run_on
from paddle import nn
from paddle.distributed.fleet.utils import recompute


def train(model, inputs, optimizer=paddle.optimizer.AdamW, forward=None, **options):
    """Each step sums the gradients of two passes. It returns views of the parameters that are older than the steps."""
    with paddle.no_grad():
        views = [each.flatten() for each in model.parameters()]
    stepper = optimizer(learning_rate=0.01, parameters=model.parameters(), **options)
    losses = []
    for _ in range(2):
        for _ in range(2):
            result = (forward or model)(inputs)
            losses.append((result[0] if isinstance(result, tuple) else result).square().mean())
            losses[-1].backward()
        stepper.step()
        stepper.clear_grad()
    return losses, views, list(model.state_dict().values())


def perceptron():
    return nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.GELU(), nn.Linear(8, 2))


class Training(Agreement):
    def test_clear_grad_zeroes_the_gradients_where_they_are(self):
        layer = nn.Linear(3, 2)
        layer(numbers(4, 3)).sum().backward()
        row = layer.weight.grad[1]
        self.assertTrue(row.numpy().all())
        paddle.optimizer.SGD(parameters=layer.parameters()).clear_grad()
        self.assertFalse(row.numpy().any() or layer.weight.grad.numpy().any())

    def test_every_optimizer(self):
        kinds = [getattr(paddle.optimizer, name) for name in paddle.optimizer.__all__]
        # One is their base, and the other steps by a closure.
        for kind in set(kinds) - {paddle.optimizer.Optimizer, paddle.optimizer.LBFGS}:
            with self.subTest(kind.__name__):
                self.assert_agrees(lambda: train(perceptron(), numbers(5, 4), kind))

    def test_an_optimizer_that_takes_lists_and_clips(self):
        options = {"use_multi_tensor": True, "grad_clip": nn.ClipGradByGlobalNorm(0.1)}
        self.assert_agrees(lambda: train(perceptron(), numbers(5, 4), paddle.optimizer.Adam, **options))

    def test_layers(self):
        for layer, shape in (
            (lambda: nn.MultiHeadAttention(8, 2), (2, 3, 8)),
            (lambda: nn.TransformerEncoderLayer(8, 2, 16), (2, 3, 8)),
            (lambda: nn.Sequential(nn.Conv2D(2, 3, 3), nn.BatchNorm2D(3), nn.MaxPool2D(2)), (2, 2, 6, 6)),
            (lambda: nn.Sequential(nn.Conv2DTranspose(2, 4, 3), nn.GroupNorm(2, 4), nn.PReLU()), (2, 2, 3, 3)),
            (lambda: nn.LSTM(4, 5, 2, dropout=0.2), (2, 3, 4)),
            (lambda: nn.GRU(4, 5, direction="bidirect"), (2, 3, 4)),
            (lambda: nn.utils.spectral_norm(nn.Linear(4, 3)), (2, 4)),
        ):
            with self.subTest(layer()):
                self.assert_agrees(lambda: train(layer(), numbers(*shape)))

    def test_sparse_gradients(self):
        for kind in paddle.optimizer.SGD, paddle.optimizer.Adam:
            with self.subTest(kind.__name__):
                self.assert_agrees(lambda: train(nn.Embedding(12, 3, sparse=True), numbers(5, dtype="int64"), kind))

    def test_a_recomputed_block_gets_the_same_dropout(self):
        def program(wrap):
            model, inputs = perceptron(), numbers(5, 4)
            inputs.stop_gradient = False
            return train(model, inputs, forward=lambda each: wrap(model, each))

        expected = run_on("cpu", lambda: program(lambda model, inputs: model(inputs)))
        self.assert_same(run_on("weir:0", lambda: program(recompute)), expected)

    def test_a_compiled_model(self):
        def program():
            model = nn.Sequential(perceptron(), nn.BatchNorm1D(2))
            return train(paddle.jit.to_static(model, full_graph=True), numbers(5, 4))

        self.assert_agrees(program)

    def test_a_static_program(self):
        def program():
            main, startup = paddle.static.Program(), paddle.static.Program()
            with paddle.static.program_guard(main, startup):
                inputs = paddle.static.data("inputs", [-1, 4])
                loss = perceptron()(inputs.reshape([paddle.shape(inputs)[0], 4])).square().mean()
                paddle.optimizer.Adam(0.01).minimize(loss)
            executor = paddle.static.Executor()
            with paddle.static.scope_guard(paddle.static.Scope()):
                executor.run(startup)
                return [executor.run(main, {"inputs": np.ones((3, 4), "float32")}, [loss]) for _ in range(3)]

        paddle.enable_static()
        self.addCleanup(paddle.disable_static)
        self.assert_agrees(program)

    def test_a_saved_model(self):
        def program():
            with tempfile.TemporaryDirectory() as folder:
                paddle.jit.save(perceptron(), f"{folder}/model", [paddle.static.InputSpec([-1, 4])])
                return paddle.jit.load(f"{folder}/model")(numbers(3, 4))

        self.assert_agrees(program)


class Operands(Agreement):
    def test_with_strides_in_every_type(self):
        def program():
            whole = numbers(6, 6, dtype=dtype)
            whole[::2, 1::3] = whole[1::2, :2]
            views = whole.t(), whole[::-1], whole[:, 2], whole[1::2, ::3], whole.diagonal(), whole.unfold(0, 3, 1)
            return whole, [paddle.concat([view, view]) for view in views]

        for dtype in "bool", "uint8", "int32", "int64", "float16", "float32", "float64", "complex64", "complex128":
            with self.subTest(dtype):
                self.assert_agrees(program)

    def test_gradients_through_views(self):
        def program():
            leaf = numbers(4, 4)
            leaf.stop_gradient = False
            copy = leaf * 2
            copy[1:3, 0] = leaf[0, :2]
            (copy.t() @ leaf[:, ::2] + leaf.diagonal()[:, None]).square().sum().backward()
            return leaf.grad

        self.assert_agrees(program)

    def test_that_overlap_the_output(self):
        def program():
            whole = numbers(40)
            whole[1:].add_(whole[:-1])
            return whole

        self.assert_agrees(program)

    def test_with_very_many_gaps(self):
        def program():
            whole = numbers(1 << 10, 1 << 8)
            whole[3:-2, 1::2].exp_()
            return whole

        self.assert_agrees(program)

    def test_that_are_empty(self):
        self.assert_agrees(lambda: (numbers(0, 3).t() @ numbers(0, 2), numbers(3, 4)[:, 4:].exp_(), paddle.ones([0])))

    def test_that_are_larger_than_the_heap_is_asked_for(self):
        def program():
            whole = paddle.zeros([9 << 10, 1 << 10])
            whole[5000].add_(numbers(1 << 10))
            return whole[4999:5002]

        self.assert_agrees(program)

    def test_pointed_at_another_part_of_their_memory(self):
        def program():
            whole = numbers(400)
            return whole[:2].set_(whole[:2], [10], [3], 800), whole

        self.assert_agrees(program)

    def test_results_whose_shape_depends_on_the_data(self):
        def program():
            values = numbers(5, 5, dtype="int64")
            return values.nonzero(), values[values > 4], values.unique(return_counts=True), values.flatten().bincount()

        self.assert_agrees(program)

    def test_sparse_ones(self):
        def program():
            coo, csr = numbers(3, 3).tril().to_sparse_coo(2), numbers(3, 3).triu().to_sparse_csr()
            return paddle.sparse.sin(coo).to_dense(), paddle.sparse.add(csr, csr).to_dense(), coo.values(), csr.crows()

        self.assert_agrees(program)

    def test_on_each_device(self):
        def program():
            whole = numbers(3, 4)
            whole[:, 1].exp_()
            self.assertTrue((whole + 1).place._equals(whole.place))
            return whole

        for number in range(paddle.device.device_count("weir")):
            self.assert_agrees(program, f"weir:{number}")

    def test_from_many_threads(self):
        for rows in 64, 1000:
            self.count_in_columns(rows)

    def count_in_columns(self, rows):
        whole, one = paddle.zeros([rows, 4]), paddle.ones([rows])
        columns = [whole[:, index] for index in range(4)]

        def count(column):
            with paddle.device.stream_guard(paddle.device.Stream()):
                for _ in range(20):
                    column.add_(one)

        threads = [threading.Thread(target=count, args=[column]) for column in columns]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(set(whole.numpy().flat), {20})

    def test_while_another_thread_destroys_the_current_stream(self):
        whole, one = paddle.zeros([100, 2]), paddle.ones([100])
        column = whole[:, 0]

        def count():
            for _ in range(200):
                column.add_(one)

        counter = threading.Thread(target=count)
        counter.start()
        while counter.is_alive():
            with paddle.device.stream_guard(paddle.device.Stream()):
                counter.join(0.0002)
        self.assertEqual(whole.numpy().tolist(), [[200, 0]] * 100)


class Errors(Agreement):
    def test_a_kernels_exception_reaches_python(self):
        values = numbers(3)
        with self.assertRaisesRegex(IndexError, "index"):
            paddle.gather(values, paddle.to_tensor([7]))
        self.assertTrue(values.place.is_custom_place())
        self.assert_same([values.numpy()], [numbers(3).numpy()])

    def test_with_the_fallback_off_a_missing_operator_is_named(self):
        values = numbers(3)
        paddle.set_flags({"FLAGS_enable_api_kernel_fallback": False})
        self.addCleanup(paddle.set_flags, {"FLAGS_enable_api_kernel_fallback": True})
        with self.assertRaisesRegex(RuntimeError, "no kernel `tanh`"):
            values.tanh()
