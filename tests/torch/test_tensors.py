"""Tensors, their views, and the operators that the CPU runs for them."""

import copy
import io
import pickle
import random
import warnings

import torch
import torch.utils.checkpoint
import weir.torch
from support import CAPABILITIES, Case, needs_two_devices, operators_on_cpu
from torch import nn

TYPES = [torch.bool, torch.uint8, torch.int16, torch.int64, torch.float16, torch.bfloat16, torch.float32]
TYPES += [torch.float64, torch.complex64, torch.complex128]


def random_view(chance):
    """A function that takes the same view of any tensor of 720 elements."""
    shape = chance.choice([(720,), (8, 90), (4, 2, 90), (2, 3, 4, 5, 6)])
    order = chance.sample(range(len(shape)), len(shape))
    cuts = tuple(slice(chance.randrange(2), None, chance.choice([1, 1, 2, 3])) for _ in shape)
    return lambda whole: whole.view(shape)[cuts].permute(order)


class Copies(Case):
    def test_every_type_goes_there_and_back_and_converts(self):
        for dtype in TYPES:
            source = (torch.randn(3, 70) * 9).abs().to(dtype)
            self.assert_same(source.to("weir"), source)
            self.assert_same(source.to("weir").t().to(torch.complex128), source.t().to(torch.complex128))
            self.assert_same(torch.full((5, 3), 7, dtype=dtype, device="weir"), torch.full((5, 3), 7, dtype=dtype))

    def test_conjugate_and_negative_bits_are_kept(self):
        source = torch.randn(200, dtype=torch.complex64)
        for blocks in True, False:
            self.assert_same(source.conj().to("weir", non_blocking=not blocks), source.conj())
            there = source.to("weir")
            self.assert_same(there.conj().imag, source.conj().imag)
            there.conj().copy_(source, non_blocking=not blocks)
            self.assert_same(there, source.conj())

    def test_a_write_through_a_view_changes_its_elements_and_no_others(self):
        chance = random.Random(1)
        writes = [
            lambda view, new: view.copy_(new),
            lambda view, new: view.copy_(new, non_blocking=True),
            lambda view, new: view.copy_(new.pin_memory(), non_blocking=True),
            lambda view, new: view.copy_(new.double(), non_blocking=True),
            lambda view, new: view.copy_(new.to(view.device)),
            lambda view, new: view.copy_(new.to(view.device)[:1]),
            lambda view, new: view.fill_(3),
            lambda view, new: view.zero_(),
            lambda view, new: view.add_(new.to(view.device), alpha=2),
            lambda view, new: torch.cumsum(new.to(view.device), 0, out=view),
        ]
        mine, theirs = torch.zeros(720, device="weir"), torch.zeros(720)
        for _ in range(150):
            view, write = random_view(chance), chance.choice(writes)
            new = torch.randint(99, view(theirs).shape).float()
            write(view(mine), new)
            write(view(theirs), new)
            self.assert_same(mine, theirs)
            pinned = torch.zeros(720).pin_memory()
            view(pinned).copy_(view(mine), non_blocking=True)
            torch.accelerator.synchronize()
            self.assertTrue(torch.equal(view(pinned), view(theirs)))

    def test_views_that_overlap_themselves_are_read_whole(self):
        source = torch.arange(40.0)
        for view in lambda x: x.unfold(0, 5, 2), lambda x: x.as_strided((4, 5), (3, 2)), lambda x: x[3].expand(2, 3):
            self.assert_same(view(source.to("weir")).exp(), view(source).exp())

    def test_overlaps_are_refused_as_on_the_cpu(self):
        values = torch.arange(999.0, device="weir")
        for wrong in lambda: values[1:].copy_(values[:-1]), lambda: values[1:].add_(values[:-1]):
            self.assertRaisesRegex(RuntimeError, "single memory location", wrong)
        self.assertRaisesRegex(RuntimeError, "single memory location", values[0].expand(999).copy_, values)
        self.assert_same(values, torch.arange(999.0))

    @needs_two_devices
    def test_between_two_devices(self):
        source = torch.randn(30, 100)
        there = source.to("weir:0").to("weir:1")
        self.assertEqual((there * 2).device, torch.device("weir:1"))
        self.assert_same((there * 2).t().to("weir:0").contiguous(), source.t() * 2)
        self.assertEqual(weir.torch.buffer_of(there).device, weir.torch.device_of(1))

    def test_a_device_that_is_not_there_is_named(self):
        self.assertRaisesRegex(RuntimeError, "no device weir:9", torch.ones, 1, device="weir:9")


class Storages(Case):
    def test_growing_keeps_the_elements_and_the_views(self):
        whole = torch.arange(6.0, device="weir")
        view = whole[:2]
        whole.resize_(5000)[0] = 9
        self.assert_same(view, torch.tensor([9.0, 1]))
        with warnings.catch_warnings(action="ignore"):
            torch.arange(9000.0, out=whole)
        self.assert_same(view, torch.tensor([0.0, 1]))
        whole.untyped_storage().resize_(8)
        self.assert_same(view, torch.tensor([0.0, 1]))

    def test_a_lazy_clone_parts_from_its_source_when_written(self):
        source = torch.ones(9, device="weir")
        clone = source._lazy_clone().exp_()
        self.assert_same(source, torch.ones(9))
        self.assert_same(clone, torch.ones(9).exp())

    def test_saving_keeps_devices_views_and_values(self):
        whole = torch.randn(4, 6, device="weir")
        file = io.BytesIO()
        torch.save({"whole": whole, "part": whole[1:, ::2]}, file)
        loaded = torch.load(io.BytesIO(file.getvalue()))
        loaded["part"].zero_()
        expected = whole.cpu()
        self.assertTrue(torch.equal(torch.load(io.BytesIO(file.getvalue()), map_location="cpu")["whole"], expected))
        self.assert_same(pickle.loads(pickle.dumps(whole)), expected)
        self.assert_same(copy.deepcopy(whole), expected)
        expected[1:, ::2] = 0
        self.assert_same(loaded["whole"], expected)


class Modules(Case):
    def test_moving_keeps_parameters_their_ties_and_their_optimizer(self):
        model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.LazyLinear(1))
        weight = model[1].weight = model[0].weight
        optimizer = torch.optim.SGD([weight], 1)
        for device in "weir", "cpu", "weir":
            before = model.to(device)[0].weight.detach().clone()
            self.assertTrue(model[0].weight is weight and model[1].weight is weight)
            model(torch.ones(2, device=device)).backward()
            optimizer.step()
            self.assertEqual((weight.device.type, weight.grad.device.type), (device, device))
            self.assertFalse(torch.equal(before, weight))

    def test_a_trace_follows_its_input(self):
        layers, batch = nn.Sequential(nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2)).eval(), torch.randn(1, 1, 3, 3)
        expected = layers(batch)
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            traced = torch.jit.trace(layers.to("weir"), torch.zeros(1, 1, 3, 3, device="weir"))
            self.assert_same(traced(batch.to("weir")), expected)

    def test_attention_can_be_traced_with_fake_tensors(self):
        with torch._subclasses.FakeTensorMode():
            query = torch.empty(1, 2, 3, 8, device="weir")
            self.assertEqual(nn.functional.scaled_dot_product_attention(query, query, query).shape, query.shape)

    def test_the_profiler_has_the_devices_time(self):
        values = torch.ones(99, device="weir")
        with torch.autograd.profiler.profile(use_device="weir") as profile:
            values.sinh()
        self.assertGreater(max(each.device_time_total for each in profile.function_events), 0)


class Operators(Case):
    def test_mistakes_raise_as_elsewhere(self):
        values = torch.ones(9, device="weir")
        self.assertRaisesRegex(RuntimeError, "same device", torch.cumsum, values, 0, out=torch.ones(9))
        self.assertRaisesRegex(RuntimeError, "overflow", values.half().fill_, 1e10)
        self.assertRaisesRegex(RuntimeError, "overflow", torch.add, values, values, alpha=1e39)

    def test_deterministic_mode_fills_empty_tensors(self):
        torch.use_deterministic_algorithms(True)
        self.addCleanup(torch.use_deterministic_algorithms, False)
        self.assertTrue(torch.empty(9, device="weir").isnan().all())

    def test_batch_norm_updates_its_running_statistics(self):
        for layer in nn.BatchNorm2d(3), nn.InstanceNorm2d(3, track_running_stats=True):
            mine, batch = copy.deepcopy(layer).to("weir"), torch.randn(4, 3, 5, 5) + 2
            self.assert_same(mine(batch.to("weir")), layer(batch))
            self.assert_same(mine.running_mean, layer.running_mean)
            self.assert_same(mine.running_var, layer.running_var)

    def test_another_librarys_operator_may_write_what_it_calls_an_input(self):
        library = torch.library.Library("weir_test", "DEF")
        library.define("sneaky(Tensor x) -> Tensor")
        library.impl("sneaky", lambda x: x.detach().add_(1).sum(), "CPU")
        whole = torch.zeros(4, 2, device="weir")
        self.assertEqual(torch.ops.weir_test.sneaky(whole[:, 0]).item(), 4)
        self.assert_same(whole, torch.tensor([[1.0, 0]] * 4))

    def test_recurrent_layers_have_the_cpus_gradients(self):
        for layer in nn.GRU(3, 4, 2, bidirectional=True), nn.LSTM(3, 4, bias=False), nn.RNN(3, 4):
            mine, steps = copy.deepcopy(layer).to("weir"), torch.randn(5, 2, 3)
            for each, device in (layer, "cpu"), (mine, "weir"):
                packed = nn.utils.rnn.pack_padded_sequence(steps.to(device), [5, 3])
                each(packed)[0].data.square().sum().backward()
            for ours, theirs in zip(mine.parameters(), layer.parameters()):
                torch.testing.assert_close(ours.grad.cpu(), theirs.grad)

    def test_an_encoder_with_padding_gives_the_cpus_answer_when_it_only_infers(self):
        encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2, nn.LayerNorm(8)
        ).eval()
        batch, padding = torch.randn(2, 4, 8), torch.tensor([[False] * 4, [False, False, True, True]])
        with torch.inference_mode(), warnings.catch_warnings(action="ignore"):
            expected = encoder(batch, src_key_padding_mask=padding)
        encoder.to("weir")
        with torch.inference_mode(), warnings.catch_warnings(action="ignore"):
            self.assert_same(encoder(batch.to("weir"), src_key_padding_mask=padding.to("weir")), expected)

    def test_the_list_has_what_ran_on_the_cpu_and_how_often(self):
        values = torch.ones(4, 4, device="weir")
        weir.torch.fallbacks(reset=True)
        values.t().view(4, 4)[1].sinh().sinh()
        ((name, calls, seconds),) = weir.torch.fallbacks()
        self.assertEqual((name, calls), ("aten::sinh.out", 2))
        self.assertGreater(seconds, 0)
        self.assertEqual(operators_on_cpu(), {"sinh.out"})
        self.assertEqual(weir.torch.fallbacks(), [])

    def test_the_cpu_works_on_the_devices_own_memory_where_it_can(self):
        library, seen = torch.library.Library("weir_where", "DEF"), []
        library.define("doubled(Tensor x) -> Tensor")
        library.impl("doubled", lambda x: (seen.extend([x.data_ptr(), (y := x * 2).data_ptr()]), y)[1], "CPU")
        source = torch.ones(99, device="weir")
        before = self.settled_bytes()
        result = torch.ops.weir_where.doubled(source)
        self.assertEqual(seen == [source.data_ptr(), result.data_ptr()], weir.Capability.HOST_ACCESS in CAPABILITIES)
        self.assertEqual(self.settled_bytes(), before + result.nbytes)
        self.assert_same(result, torch.full((99,), 2.0))


class RandomNumbers(Case):
    def draw(self, device, **generator):
        ones = torch.ones(5, 7, device=device).t()
        drawn = [torch.randn(20, device=device, **generator), torch.randperm(9, device=device, **generator)]
        return torch.cat([each.flatten().float() for each in [*drawn, nn.functional.dropout(ones, 0.3)]])

    def test_a_seed_gives_the_cpus_numbers_and_the_two_do_not_disturb_each_other(self):
        mine, theirs = self.draw("weir"), self.draw("cpu")
        self.assert_same(mine, theirs)
        state = torch.weir.get_rng_state()
        later = self.draw("weir")
        self.assertFalse(torch.equal(later, mine))
        torch.weir.set_rng_state(state)
        self.assert_same(self.draw("weir"), later.cpu())

    def test_a_generator_of_ones_own(self):
        mine, theirs = torch.Generator("weir").manual_seed(5), torch.Generator().manual_seed(5)
        self.assert_same(self.draw("weir", generator=mine), self.draw("cpu", generator=theirs))
        self.assertTrue(torch.equal(copy.deepcopy(mine).get_state(), theirs.get_state()))

    def test_a_checkpoint_draws_the_same_dropout_again(self):
        values = torch.ones(99, device="weir", requires_grad=True)
        dropped = torch.utils.checkpoint.checkpoint(nn.Dropout(), values, use_reentrant=False)
        dropped.sum().backward()
        self.assert_same(values.grad, dropped.detach().cpu())


class Autocast(Case):
    def test_each_kind_of_operator_gets_its_type(self):
        layer, batch = nn.Linear(4, 4), torch.randn(3, 4)
        with torch.autocast("cpu", torch.bfloat16):
            expected = layer(batch)
        layer.to("weir")
        with torch.autocast("weir", torch.bfloat16):
            low = layer(batch.to("weir"))
            full = [
                low.exp(),
                low.softmax(0),
                low.sum(),
                torch.fft.rfft(low).real,
                torch.addcmul(low, low, batch.to("weir")),
            ]
            self.assertEqual(low.sum(dtype=torch.float64).dtype, torch.float64)
            self.assertEqual(low.relu().dtype, torch.bfloat16)
        self.assert_same(low, expected)
        self.assertEqual({each.dtype for each in full}, {torch.float32})

    def test_a_scaler_skips_a_step_that_overflows(self):
        layer = nn.Linear(4, 1).to("weir")
        optimizer, scaler = torch.optim.SGD(layer.parameters(), 0.1), torch.amp.GradScaler("weir", init_scale=2.0**16)
        moved = []
        for _ in range(3):
            before = layer.bias.item()
            optimizer.zero_grad()
            with torch.autocast("weir", torch.float16):
                loss = layer(torch.ones(1, 4, device="weir")).sum()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            moved.append(round(before - layer.bias.item(), 3))
        self.assertEqual(moved, [0, 0.1, 0.1])
