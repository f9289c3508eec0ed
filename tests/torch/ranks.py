"""For `torchrun --nproc-per-node 2 ranks.py ENGINE`: DDP matches one process, and each collective is right."""

import os
import sys
import threading

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
import weir.torch
from support import held
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

torch.accelerator.set_device_index(int(os.environ["LOCAL_RANK"]) % torch.accelerator.device_count())
dist.init_process_group("weir")
RANK, OTHER = dist.get_rank(), 1 - dist.get_rank()


def train(model, batch, labels):
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    for _ in range(5):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(batch), labels).backward()
        optimizer.step()
    return [each.detach().cpu() for each in model.parameters()]


def new_model(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Conv1d(2, 4, 3), nn.Tanh(), nn.Flatten(), nn.Linear(24, 99), nn.GELU(), nn.Linear(99, 5))


def ddp_matches_one_process():
    torch.manual_seed(9)
    batch, labels = torch.randn(8, 2, 8), torch.randint(5, (8,))
    expected = train(new_model(0), batch, labels)
    for options in {}, {"find_unused_parameters": True, "gradient_as_bucket_view": True}:
        # Each rank starts with other weights, and there are several buckets.
        model = DistributedDataParallel(new_model(RANK).to("weir"), bucket_cap_mb=0.002, **options)
        assert_close(train(model, batch[RANK::2].to("weir"), labels[RANK::2].to("weir")), expected)
    assert dist.group.WORLD.engine == sys.argv[1], dist.group.WORLD.engine


def of_rank(rank, device="cpu"):
    return (torch.arange(8.0) + 10 * rank).view(4, 2).to(device)


def collectives_are_right():
    both, empty = [of_rank(0), of_rank(1)], lambda *shape: torch.zeros(shape, device="weir")
    for op, expected in (dist.ReduceOp.AVG, sum(both) / 2), (dist.ReduceOp.MAX, both[1]):
        dist.all_reduce((whole := of_rank(RANK, "weir"))[:, 0], op)
        assert_close(whole.cpu(), torch.stack([expected[:, 0], both[RANK][:, 1]], 1))
    dist.all_reduce(bits := torch.tensor([1 + RANK], dtype=torch.uint8, device="weir"), dist.ReduceOp.BOR)
    assert bits.item() == 3
    dist.reduce(mine := of_rank(RANK, "weir"), 1)
    assert_close(mine.cpu(), sum(both) if RANK else both[0])
    dist.broadcast(mine := of_rank(RANK, "weir").t(), 1)
    assert_close(mine.cpu(), both[1].t())
    dist.all_gather(parts := [empty(4, 2), empty(4, 2)], of_rank(RANK, "weir"))
    assert_close(parts, both, check_device=False)
    dist.all_gather_single(whole := empty(8, 2), of_rank(RANK, "weir"))
    assert_close(whole.cpu(), torch.cat(both))
    dist.reduce_scatter_single(half := empty(2, 2), of_rank(RANK, "weir"))
    assert_close(half.cpu(), sum(both).chunk(2)[RANK])
    dist.reduce_scatter(half := empty(2, 2), list(of_rank(RANK, "weir").chunk(2)))
    assert_close(half.cpu(), sum(both).chunk(2)[RANK])
    dist.all_to_all_single(whole := empty(4, 2), of_rank(RANK, "weir"))
    assert_close(whole.cpu(), torch.cat([each.chunk(2)[RANK] for each in both]))
    dist.gather(of_rank(RANK, "weir"), parts := [empty(4, 2), empty(4, 2)] if RANK else None, 1)
    dist.scatter(mine := empty(4, 2), parts and parts[::-1], 1)
    assert_close(mine.cpu(), both[OTHER])
    swaps = [dist.isend(of_rank(RANK, "weir"), OTHER), dist.irecv(theirs := empty(4, 2), OTHER)]
    for each in swaps:
        each.wait()
    assert_close(theirs.cpu(), both[OTHER])
    assert (dist.send(theirs, 0) or 1 if RANK else dist.recv(theirs)) == 1
    dist.all_gather_object(names := [None, None], f"rank {RANK}", dist.new_group([0, 1]))
    assert names == ["rank 0", "rank 1"]
    dist.barrier()


def collectives_keep_their_order_and_callbacks_may_wait():
    values, gathered = torch.full((99,), RANK + 1.0, device="weir"), torch.zeros(198, device="weir")
    with held():
        works = [dist.all_reduce(values, async_op=True) for _ in range(2)]
        works.append(dist.all_gather_single(gathered, values, async_op=True))

        def reduce_again(_future):
            for each in works:
                each.wait()
            dist.all_reduce(gathered)
            return [gathered.clone()]

        future = works[0].get_future().then(reduce_again)
    with torch.Stream():
        assert_close(future.wait()[0].cpu(), torch.full((198,), 12.0))
    whole = functional.all_gather_tensor(of_rank(RANK, "weir"), 0, dist.group.WORLD)
    assert_close(whole.wait().cpu(), torch.cat([of_rank(0), of_rank(1)]))


def compute_goes_on_during_a_collective():
    """Rank 0 computes while its all-reduce waits for rank 1, which waits for that to be done."""
    values, store = torch.zeros(999, device="weir"), dist.distributed_c10d._get_default_store()
    if RANK == 1:
        store.wait(["computed"])
    with held():
        work = dist.all_reduce(values.fill_(RANK + 1), async_op=True)
    assert torch.ones(9, device="weir").sinh().isfinite().all()
    assert RANK == 1 or not work.is_completed()
    store.set("computed", "")
    assert_close(work.get_future().wait()[0].cpu(), torch.full((999,), 3.0))


def a_failure_reaches_the_caller():
    ended, group = threading.Event(), dist.new_group([0, 1])
    dist.all_reduce(values := torch.ones(9, device="weir"), group=group)
    with held():
        weir.torch.stream_of().call(lambda: 1 / 0)
        work = dist.all_reduce(values, group=group, async_op=True)
    work.get_future().add_done_callback(lambda _: ended.set())
    # The group stays failed, or the next collective could be matched with another rank's skipped one.
    next_one = lambda: dist.all_reduce(torch.ones(9, device="weir"), group=group)  # noqa: E731
    for wait in work.wait, work.get_future().wait, torch.accelerator.synchronize, next_one:
        try:
            wait()
        except RuntimeError as error:
            assert "division by zero" in str(error) or wait is next_one, error
        else:
            raise AssertionError(f"{wait} raised nothing")
    assert ended.wait(60)
    dist.all_reduce(values := torch.ones(9, device="weir"))
    assert values.sum().item() == 18


ddp_matches_one_process()
collectives_are_right()
collectives_keep_their_order_and_callbacks_may_wait()
compute_goes_on_during_a_collective()
a_failure_reaches_the_caller()
last = dist.all_reduce(torch.ones(9), async_op=True)
dist.destroy_process_group()
assert last.is_success()
if RANK == 0:
    print(f"Both ranks are right, through {sys.argv[1]}")
