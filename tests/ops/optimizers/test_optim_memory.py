"""ds_jit.optim works on the caller's own tensors, however they lie in memory."""

import copy
import random
from unittest import mock

import pytest
import torch

from ds_jit import optim
from ds_jit._optim import detour, unfused
from optim_cases import CASES, FIVE, give_gradients, parameters

pytestmark = pytest.mark.filterwarnings("ignore:optimizer contains a parameter group with dup")

every_class = pytest.mark.parametrize("name", FIVE)
both_paths = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


def moments_of(name):
    return {"Adagrad": ["sum"], "Lion": ["exp_avg"]}.get(name, ["exp_avg", "exp_avg_sq"])


def assert_as_in_torch(name, train):
    """`train` takes a function that makes an optimizer, and returns tensors."""
    ours, theirs, settings = CASES[name]
    one_by_one = {} if name in ("Lion", "Lamb") else {"foreach": False}
    torch.manual_seed(0)
    actual = train(lambda params: ours(params, **settings))
    torch.manual_seed(0)
    expected = train(lambda params: theirs(params, **settings, **one_by_one))
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)


def assert_refused(optimizer, error, message):
    def everything():
        params = [p.detach() for group in optimizer.param_groups for p in group["params"]]
        state = [dict(each) for each in optimizer.state.values()]
        return params, [{key: each[key].to_dense() for key in each} for each in state]

    before = copy.deepcopy(everything())
    with pytest.raises(error, match=message):
        optimizer.step()
    torch.testing.assert_close(everything(), before, rtol=0, atol=0)


def never(owner, function):
    return mock.patch.object(owner, function, side_effect=AssertionError("it took a slower way"))


VIEWS = {
    "permuted": lambda buffer: buffer[:24].view(6, 4).t(),
    "with gaps": lambda buffer: buffer.view(4, 6, 2)[..., 1],
    "expanded": lambda buffer: buffer[:6].expand(4, 6),
}


@every_class
@both_paths
@pytest.mark.parametrize("view", VIEWS)
def test_a_gradient_stays_a_view_of_its_bucket(name, dtype, view, device):
    def train(make):
        (p,) = parameters([(4, 6)], device, dtype)
        bucket, optimizer = torch.zeros(48, dtype=dtype, device=device), make([p])
        p.grad = gradient = VIEWS[view](bucket)
        for _ in range(3):
            bucket.copy_(torch.randn(48))
            optimizer.step()
            assert p.grad is gradient
        return p, bucket

    assert_as_in_torch(name, train)


@every_class
@both_paths
@pytest.mark.parametrize("view", ["permuted", "with gaps"])
def test_moments_stay_views_of_their_buffers(name, dtype, view, device):
    def train(make):
        (p,) = parameters([(4, 6)], device, dtype)
        buffers = torch.rand(2, 48, dtype=dtype, device=device)
        state = {key: VIEWS[view](buffers[i]) for i, key in enumerate(moments_of(name))}
        optimizer = make([p])
        optimizer.state[p].update(state, step=torch.tensor(2.0))
        for _ in range(3):
            give_gradients([p])
            optimizer.step()
        assert all(optimizer.state[p][key] is state[key] for key in state)
        return p, buffers

    assert_as_in_torch(name, train)


@every_class
@both_paths
@pytest.mark.parametrize("count_type", [torch.float32, torch.float64, torch.int64], ids=str)
def test_a_count_of_steps_stays_the_caller_s(name, dtype, count_type, device):
    params, counts = parameters([5, 5, 5], device, dtype), torch.tensor([1, 2], dtype=count_type)
    optimizer = CASES[name][0](params)
    given = [counts[0], counts[1], torch.tensor(3, dtype=count_type)]
    for p, count in zip(params, given, strict=True):
        optimizer.state[p]["step"] = count
    give_gradients(params)
    optimizer.step(), optimizer.step()
    assert all(optimizer.state[p]["step"] is count for p, count in zip(params, given, strict=True))
    assert [*counts.tolist(), given[2].item()] == [3, 4, 5]


@every_class
def test_other_layouts_keep_the_kernel_and_its_bits(name, device):
    kind, _, settings = CASES[name]
    (p,) = parameters([(40, 60)], device, torch.bfloat16)
    twin = p.detach().clone()
    optimizers = [kind([each], **settings, stochastic_rounding=True) for each in (p, twin)]
    for key in moments_of(name):
        optimizers[0].state[p][key] = p.new_ones(60, 40).t()
        optimizers[1].state[twin][key] = p.new_ones(40, 60)
    with never(unfused, "step"):
        for _ in range(2):
            give_gradients([twin])
            p.grad = twin.grad.t().contiguous().t()
            optimizers[0].step(), optimizers[1].step()
    assert torch.equal(p, twin)


def assign(optimizer, p, key, tensor):
    optimizer.state[p][key] = tensor


def assign_in_place(optimizer, p, key, tensor):
    optimizer.state[p][key].data = tensor


def load(optimizer, _, key, tensor):
    saved = copy.deepcopy(optimizer.state_dict())
    saved["state"][99][key] = tensor
    optimizer.load_state_dict(saved)


@every_class
@both_paths
@pytest.mark.parametrize("give", [assign, assign_in_place, load])
def test_state_of_another_shape_is_refused_before_the_first_launch(name, dtype, give, device):
    params = parameters([(4, 6)] * 99, device) + parameters([(4, 6)], device, dtype)
    optimizer, key = CASES[name][0](params), moments_of(name)[-1]
    give_gradients(params)
    optimizer.step(), optimizer.step()
    for shape in [(6, 4), (24,), (1, 4, 6), (4, 1), ()]:
        give(optimizer, params[-1], key, params[-1].new_zeros(shape))
        assert_refused(optimizer, ValueError, rf"the {key} of .*\[99\] has .* in shape")


@every_class
@both_paths
def test_state_that_cannot_be_written_is_refused(name, dtype, device):
    params = parameters([6], device) + parameters([6], device, dtype)
    optimizer, p = CASES[name][0](params), params[1]
    give_gradients(params)
    optimizer.step()
    state, key = optimizer.state[p], moments_of(name)[0]
    for spoiled, tensor, error, message in [
        (key, p.new_zeros(1).expand(6), ValueError, "expanded"),
        (key, p.new_ones(6).to_sparse(), ValueError, "sparse"),
        (key, p.new_zeros(6, dtype=torch.float16), TypeError, "float16"),
        ("step", torch.zeros(2), ValueError, "not one number"),
    ]:
        with mock.patch.dict(state, {spoiled: tensor}):
            assert_refused(optimizer, error, message)


def test_a_gradient_of_another_shape_is_refused(device):
    optimizer = optim.Lion(params := parameters([(4, 6)], device))
    give_gradients(params)
    optimizer.step()
    params[0].grad.data = params[0].grad.view(6, 4)
    assert_refused(optimizer, ValueError, r"the grad of .* in shape \[6, 4\]")


@every_class
@both_paths
@pytest.mark.parametrize("size", [0, 5000])
def test_a_parameter_that_is_listed_twice_is_refused(name, dtype, size, device):
    other, p = parameters([5, size], device, dtype)
    give_gradients([other, p])
    at_once, later = CASES[name][0]([other, p, p]), CASES[name][0]([other, p])
    later.step()
    later.param_groups.append(later.param_groups[0] | {"params": [p]})
    for optimizer in (at_once, later):
        assert_refused(optimizer, ValueError, r"same tensor as param_groups\[0\]\['params'\]\[1\]")


@every_class
def test_tensors_on_one_memory_are_stepped_in_turn(name, device):
    """From the second step on, some parameters, gradients and moments overlap at random."""

    def train(make, seed):
        dice, memory = random.Random(seed), torch.rand(12_000, device=device) + 0.5
        params = parameters([2500] * 6, device)
        optimizer = make([{"params": params[:3]}, {"params": params[3:], "lr": 0.02}])
        give_gradients(params)
        optimizer.step()
        for p in params:
            start, stride = dice.choice([0, 1, 2499, 2500, 7000]), dice.choice([1, 1, 2])
            view = memory[start::stride][:2500]
            role = dice.choice(["weight", "weight", "gradient", "moment", "none"])
            if role == "weight":
                p.data = view
            elif role == "gradient":
                p.grad = view
            elif role == "moment":
                optimizer.state[p][moments_of(name)[-1]] = view
        optimizer.step(), optimizer.step()
        return params, memory

    for seed in range(20):
        assert_as_in_torch(name, lambda make, seed=seed: train(make, seed))


@pytest.mark.parametrize("name", ["Adam", "AdamW", "Adagrad"])
def test_parameters_may_share_their_whole_state(name, device):
    def train(make):
        optimizer = make(params := parameters([5000] * 2, device))
        give_gradients(params)
        optimizer.step()
        optimizer.state[params[1]] = optimizer.state[params[0]]
        optimizer.step()
        return params, optimizer.state[params[0]]["step"].item()

    assert_as_in_torch(name, train)


@every_class
def test_neighbours_in_one_buffer_and_a_shared_gradient_go_straight_to_the_kernel(name, device):
    def train(make):
        rows = torch.rand(100, 3, 7, device=device)
        params, gradient = list(rows[:, 0]), torch.rand(7, device=device)
        random.Random(0).shuffle(params)
        optimizer, counts = make(params), torch.zeros(100, device=device)
        for p, row, count in zip(params, rows, counts, strict=True):
            p.grad = gradient
            optimizer.state[p].update(zip(moments_of(name), row[1:], strict=False), step=count)
        with never(detour.Detour, "__init__"):
            optimizer.step(), optimizer.step()
        return rows

    assert_as_in_torch(name, train)


@every_class
@pytest.mark.parametrize("transposed", [False, True])
def test_autograd_learns_that_the_state_changed(name, transposed, device):
    optimizer = CASES[name][0](params := parameters([(3, 3)], device))
    give_gradients(params)
    optimizer.step()
    state = optimizer.state[params[0]]
    if transposed:
        state.update({key: state[key].t() for key in moments_of(name)})
    losses = [(torch.ones_like(t, requires_grad=True) * t).sum() for t in state.values()]
    optimizer.step()
    for loss in losses:
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


@pytest.mark.gpu
@every_class
def test_a_captured_step_reads_the_bucket_and_writes_the_caller_s_moments(name):
    kind, _, settings = CASES[name]
    (p,), bucket = parameters([(4, 6)], "cuda"), torch.rand(48, device="cuda")
    twin, key = p.detach().clone(), moments_of(name)[0]
    optimizer, reference = kind([p], **settings), kind([twin], **settings)
    optimizer.state[p][key] = moment = torch.zeros(6, 4, device="cuda").t()
    reference.state[twin][key] = torch.zeros_like(twin)
    p.grad = VIEWS["permuted"](bucket)
    twin.grad = p.grad.contiguous()
    optimizer.step(), reference.step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        optimizer.step()
    for _ in range(2):
        bucket.normal_()
        twin.grad.copy_(p.grad)
        graph.replay(), reference.step()
    torch.testing.assert_close([p, moment], [twin, reference.state[twin][key]], rtol=0, atol=0)


@pytest.mark.gpu
def test_a_step_that_a_graph_would_replay_wrongly_is_refused():
    params = parameters([5], "cuda") + parameters([5], "cpu")
    give_gradients(params)
    fresh, mixed = optim.Lion(params[:1]), optim.Lion(params)
    mixed.step()
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        params[0].grad.zero_()  # torch warns of an empty graph.
        with pytest.raises(ValueError, match="take an ordinary step before"):
            fresh.step()
        with pytest.raises(ValueError, match=r"\[1\] is on cpu"):
            mixed.step()
    assert not fresh.state
