"""ds_jit.optim on DTensors, against the same training on whole tensors."""

import copy
import math
import sys
from pathlib import Path
from unittest import mock

sys.path.append(str(Path(__file__).parents[1]))

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

from ds_jit._optim import unfused
from optim_cases import CASES, FIVE
from ranks import run_on_ranks

DEVICE, RANKS = sys.argv[1], int(sys.argv[2])


def only_kernels():
    return mock.patch.object(unfused, "step", side_effect=AssertionError("it left the kernel"))


def mesh_of(*sizes):
    return init_device_mesh(DEVICE, sizes, mesh_dim_names=("copies", "shards")[-len(sizes) :])


def new_model(seed=0):
    """On two ranks the third layer's shards are uneven, and one of the last layer's is empty."""
    torch.manual_seed(seed)
    widths = [(8, 600), (600, 8), (8, 5), (5, 1)]
    layers = [part for each in widths for part in (torch.nn.Linear(*each), torch.nn.Tanh())]
    return torch.nn.Sequential(*layers).to(DEVICE)


def new_optimizer(name, model, role=0):
    return CASES[name][role](model.parameters(), **CASES[name][2])


def train(model, optimizer, steps):
    for step in steps:
        batch = torch.randn(4, 8, generator=torch.Generator().manual_seed(step)).to(DEVICE)
        optimizer.zero_grad()
        (model(batch) - 1).square().mean().backward()
        optimizer.step()


def whole(tensor):
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def assert_same(actual, expected, tolerance=2e-5):
    actual, expected = ([whole(p.detach()) for p in each] for each in (actual, expected))
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)


def trained_alone(name, steps):
    model = new_model()
    train(model, new_optimizer(name, model, role=1), range(steps))
    return list(model.parameters())


def fsdp2_saves_resumes_and_reshards(folder):
    mesh = mesh_of(RANKS)

    def by_columns(parameter):
        return Shard(1) if parameter.dim() == 2 and parameter.shape[1] % RANKS == 0 else Shard(0)

    for name in FIVE:
        model = fully_shard(new_model(), mesh=mesh)
        optimizer = new_optimizer(name, model)
        with only_kernels():
            train(model, optimizer, range(2))
            weights, state = get_state_dict(model, optimizer)
            dcp.save({"weights": weights, "state": state}, checkpoint_id=folder / name)
            train(model, optimizer, range(2, 4))
        assert_same(model.parameters(), trained_alone(name, 4))

        resumptions = [
            (fully_shard(new_model(1), mesh=mesh), 0, 0),
            (fully_shard(new_model(1), mesh=mesh, shard_placement_fn=by_columns), 0, 2e-5),
            (new_model(1), 0, 2e-5),
        ]
        if name == "AdamW":
            resumptions.append((fully_shard(new_model(1), mesh=mesh), 1, 2e-5))
        for other, role, tolerance in resumptions:
            optimizer = new_optimizer(name, other, role)
            weights, state = get_state_dict(other, optimizer)
            dcp.load({"weights": weights, "state": state}, checkpoint_id=folder / name)
            set_state_dict(other, optimizer, model_state_dict=weights, optim_state_dict=state)
            with only_kernels():
                train(other, optimizer, range(2, 4))
            assert_same(other.parameters(), model.parameters(), tolerance)


def tensor_parallelism_beside_plain_parameters(_):
    mesh = mesh_of(RANKS)
    for name in FIVE:
        model = parallelize_module(
            new_model(), mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()}
        )
        train(model, new_optimizer(name, model), range(3))
        assert_same(model.parameters(), trained_alone(name, 3))


def lamb_counts_each_element_once_on_a_mesh_with_replicas(_):
    expected = trained_alone("Lamb", 3)
    for sizes in ((RANKS, 1), (1, RANKS)):
        model = fully_shard(new_model(), mesh=mesh_of(*sizes))
        with only_kernels():
            train(model, new_optimizer("Lamb", model), range(3))
        assert_same(model.parameters(), expected)


def any_dtype_and_any_placement_of_the_gradient(_):
    mesh = mesh_of(RANKS)

    def distributed(tensor, placement):
        if placement.is_partial():
            return DTensor.from_local(tensor / RANKS, mesh, [placement])
        return distribute_tensor(tensor.clone(), mesh, [placement])

    placements = [Shard(0), Shard(1), Replicate()]
    kinds = [(torch.float32, a, b) for a in placements for b in (*placements, Partial())]
    kinds += [(torch.float64, Shard(0), Shard(0)), (torch.float64, Replicate(), Partial())]
    # More than one batch of Lamb's, and last a batch that is empty on the second rank.
    kinds += [(torch.float32, Shard(0), Shard(0))] * 62
    for name in FIVE:
        torch.manual_seed(0)
        chosen = kinds if name == "Lamb" else kinds[:14]
        shapes = [(5, 7) if row < 70 else (1, 7) for row in range(len(chosen))]
        plain = [
            torch.randn(shape, dtype=kind[0], device=DEVICE)
            for shape, kind in zip(shapes, chosen, strict=True)
        ]
        params = [distributed(p, kind[1]) for p, kind in zip(plain, chosen, strict=True)]
        ours, theirs, settings = CASES[name]
        optimizers = ours(params, **settings), theirs(plain, **settings)
        for _ in range(2):
            for p, twin, kind in zip(params, plain, chosen, strict=True):
                twin.grad = torch.randn_like(twin)
                p.grad = distributed(twin.grad, kind[2])
            versions = [p._version for p in params]
            gradients = [p.grad for p in params]
            for optimizer in optimizers:
                optimizer.step()
            assert all(p.grad is gradient for p, gradient in zip(params, gradients, strict=True))
            assert all(p._version > old for p, old in zip(params, versions, strict=True))
        assert_same(params, plain)


def an_overflow_on_one_rank_skips_the_step_on_all(_):
    model = fully_shard(new_model(), mesh=mesh_of(RANKS))
    kind, _, settings = CASES["Lamb"]
    optimizer = kind(model.parameters(), **settings, fused=True)
    scaler = torch.amp.GradScaler(DEVICE, init_scale=4)
    reference = new_model()
    for overflows in (True, False):
        optimizer.zero_grad()
        scaler.scale(model(torch.ones(8, device=DEVICE)).sum()).backward()
        if overflows and dist.get_rank() == 0:
            model[0].bias.grad.to_local()[0] = math.inf
        scaler.step(optimizer)
        scaler.update()
    reference(torch.ones(8, device=DEVICE)).sum().backward()
    new_optimizer("Lamb", reference, role=1).step()
    assert_same(model.parameters(), reference.parameters())


def other_placements_are_unscaled_and_stepped_in_the_caller_s_tensors(_):
    mesh = mesh_of(RANKS)
    for name in ("AdamW", "Lamb"):
        for dtype in (torch.float32, torch.float64):
            torch.manual_seed(0)
            ours, theirs, settings = CASES[name]
            twin, gradient, moment = torch.rand(3, 5, 7, dtype=dtype, device=DEVICE)
            p = distribute_tensor(twin.clone(), mesh, [Shard(0)])
            p.grad = pending = DTensor.from_local(gradient * 4 / RANKS, mesh, [Partial()])
            replicated = distribute_tensor(moment.clone(), mesh, [Replicate()])
            optimizer, reference = ours([p], **settings, fused=True), theirs([twin], **settings)
            optimizer.state[p]["exp_avg"], twin.grad = replicated, gradient
            reference.state[twin].update(
                step=torch.tensor(0.0), exp_avg=moment, exp_avg_sq=torch.zeros_like(twin)
            )
            optimizer.grad_scale = torch.tensor(4.0, device=DEVICE)
            optimizer.step(), reference.step()
            assert_same([p, pending, replicated], [twin, gradient, moment])


def a_shard_that_is_listed_twice_is_refused(_):
    p = distribute_tensor(torch.ones(4, 3, device=DEVICE), mesh_of(RANKS), [Shard(0)])
    p.grad = torch.ones_like(p)
    for name in FIVE:
        optimizer = CASES[name][0]([p])
        optimizer.param_groups[0]["params"].append(p)
        with pytest.raises(ValueError, match="list each parameter once"):
            optimizer.step()
    assert (p.to_local() == 1).all()


def state_that_is_not_distributed_is_refused(_):
    model = fully_shard(new_model(), mesh=mesh_of(RANKS))
    optimizer = new_optimizer("AdamW", model)
    train(model, optimizer, range(1))
    state = optimizer.state[model[0].bias]
    state["exp_avg"] = state["exp_avg"].to_local()
    before = copy.deepcopy([p.detach() for p in model.parameters()])
    with pytest.raises(ValueError, match="load the right checkpoint"):
        optimizer.step()
    assert_same(model.parameters(), before, 0)


def shards_round_stochastically_and_resume(folder):
    mesh = mesh_of(RANKS)

    def start(name):
        layer = torch.nn.Linear(500, 101, bias=False, device=DEVICE, dtype=torch.bfloat16)
        torch.nn.init.ones_(layer.weight)
        fully_shard(layer, mesh=mesh)
        return layer, CASES[name][0](layer.parameters(), lr=1e-3, stochastic_rounding=True)

    def step(layer, optimizer):
        layer.weight.grad = torch.ones_like(layer.weight)
        optimizer.step()
        return whole(layer.weight.detach()).double()

    for name in FIVE:
        with only_kernels():
            first, resumed = start(name), start(name)
            mean = step(*first).mean().item()
            # Lamb's trust cancels its update's size, which leaves its ratio of corrections.
            assert 1 - mean == pytest.approx(1e-3 * (0.1**0.5 if name == "Lamb" else 1), rel=0.07)
            saved = dict(zip(("weights", "state"), get_state_dict(*first), strict=True))
            dcp.save(saved, checkpoint_id=folder / f"stochastic {name}")
            weights, state = get_state_dict(*resumed)
            dcp.load(
                {"weights": weights, "state": state}, checkpoint_id=folder / f"stochastic {name}"
            )
            set_state_dict(*resumed, model_state_dict=weights, optim_state_dict=state)
            assert torch.equal(step(*first), step(*resumed))

    # A shard with gaps takes torch's path.
    local = torch.ones(50_000, dtype=torch.bfloat16, device=DEVICE)[::2]
    p = DTensor.from_local(local, mesh, [Replicate()], run_check=False)
    p.grad = torch.ones_like(p)
    CASES["AdamW"][0]([p], lr=1e-3, stochastic_rounding=True).step()
    assert 1 - local.double().mean().item() == pytest.approx(1e-3, rel=0.07)
    replicas = [None] * RANKS
    dist.all_gather_object(replicas, local.tolist())
    assert replicas[0] == replicas[-1]


if __name__ == "__main__":
    run_on_ranks(
        [
            fsdp2_saves_resumes_and_reshards,
            tensor_parallelism_beside_plain_parameters,
            lamb_counts_each_element_once_on_a_mesh_with_replicas,
            any_dtype_and_any_placement_of_the_gradient,
            an_overflow_on_one_rank_skips_the_step_on_all,
            other_placements_are_unscaled_and_stepped_in_the_caller_s_tensors,
            a_shard_that_is_listed_twice_is_refused,
            state_that_is_not_distributed_is_refused,
            shards_round_stochastically_and_resume,
        ],
        RANKS,
        "nccl" if DEVICE == "cuda" else "gloo",
    )
