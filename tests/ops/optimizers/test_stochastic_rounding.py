"""ds_jit.optim's stochastic rounding, in the kernels and on torch's path."""

import copy
import io
import math
import pickle

import pytest
import torch

from ds_jit import optim
from optim_cases import CASES, FIVE, give_gradients, parameters
from plain_optimizers import Lamb
from test_adam import BF16, F16, F32, SIZES

both_paths = pytest.mark.parametrize("path", ["kernel", "torch"])
every_rule = pytest.mark.parametrize("name", ["amsgrad", *FIVE])


def stochastic(name, params, **changes):
    kind, _, settings = CASES[name]
    return kind(params, **settings | changes, stochastic_rounding=True)


def on_path(path, values):
    """A bfloat16 copy. One with gaps takes torch's path."""
    stride = 1 if path == "kernel" else 2
    return values.new_empty(len(values) * stride, dtype=BF16)[::stride].copy_(values)


def ones(path, size, device):
    p = on_path(path, torch.ones(size, device=device))
    p.grad = torch.ones(size, dtype=BF16, device=device)
    return p


def tensors_of(optimizer, p):
    state = optimizer.state[p]
    return [p.detach(), *(state[key] for key in sorted(state) if key != "step")]


def step_beside_float64(name, optimizer, path="kernel"):
    """Steps once. Returns each weight and moment, paired with its value before any rounding."""
    params = optimizer.param_groups[0]["params"]
    exact = [p.detach().double() for p in params]
    reference = CASES[name][1](exact, **CASES[name][2])
    for p, twin in zip(params, exact, strict=True):
        twin.grad = p.grad.double()
        for key, value in optimizer.state[p].items():
            reference.state[twin][key] = value.cpu().clone() if key == "step" else value.double()
    optimizer.step()
    for p, twin in zip(params, exact, strict=True):
        if name == "Lamb" and path == "kernel":
            reference.state[twin]["stored"] = [optimizer.state[p][key] for key in Lamb.MOMENTS]
    reference.step()
    pairs = []
    for p, twin in zip(params, exact, strict=True):
        pairs.append((p.detach(), twin))
        moments = optimizer.state[p].keys() - {"step"}
        pairs += [(optimizer.state[p][key], reference.state[twin][key]) for key in sorted(moments)]
    return [(actual.cpu(), wanted.cpu()) for actual, wanted in pairs]


def spacing_at(exact):
    return 2.0 ** (torch.frexp(exact).exponent - 8).double()


def assert_neighbours(actual, exact):
    """Apart from the error of float32 arithmetic, nothing lies between the two."""
    finite = exact.isfinite()
    torch.testing.assert_close(actual.double()[~finite], exact[~finite], equal_nan=True)
    actual, exact = actual.double()[finite], exact[finite]
    slack = 5e-7 * (1 + exact.abs())
    low, high = exact - slack, exact + slack
    assert (actual >= (low / spacing_at(low)).floor() * spacing_at(low)).all()
    assert (actual <= (high / spacing_at(high)).ceil() * spacing_at(high)).all()


@every_rule
def test_each_result_is_a_neighbour_at_every_edge_and_in_unaligned_views(name, device):
    params = parameters(SIZES, device, BF16)
    params += [p.detach()[1:] for p in parameters([6, 5002], device, BF16)]
    optimizer = stochastic(name, params)
    for _ in range(2):
        give_gradients(params)
        for actual, exact in step_beside_float64(name, optimizer):
            assert_neighbours(actual, exact)


@both_paths
@every_rule
def test_the_mean_is_exact_wherever_a_value_lies_between_its_neighbours(name, path, device):
    p = on_path(path, torch.randn(200_003, device=device))
    optimizer = stochastic(name, [p])
    give_gradients([p])
    optimizer.step()
    give_gradients([p])
    for actual, exact in step_beside_float64(name, optimizer, path):
        assert_neighbours(actual, exact)
        errors = (actual.double() - exact) / spacing_at(exact)
        fraction = (exact.abs() / spacing_at(exact)).frac()
        for eighth in range(8):
            for chosen in (exact > 0, exact < 0):
                sample = errors[chosen & ((fraction * 8).floor() == eighth)]
                assert sample.sum().abs() <= 5 * 0.5 * len(sample) ** 0.5


@both_paths
@every_rule
def test_infinities_and_nans_spread_as_in_float64(name, path, device):
    params = [on_path(path, torch.randn(200, device=device)) for _ in range(4)]
    give_gradients(params)
    params[0].grad[::3], params[1].grad[::3] = math.inf, -math.inf
    params[2].grad.view(torch.int16)[::3] = 0x7FFF  # The NaNs that are nearest to carrying.
    params[3].grad.view(torch.int16)[::3] = -1
    optimizer = stochastic(name, params[: 2 if name == "Lion" else 4])  # NaN has no sign.
    for actual, exact in step_beside_float64(name, optimizer, path):
        assert_neighbours(actual, exact)


@both_paths
def test_a_thousand_small_steps_add_up_and_the_second_moment_decays(path, device):
    p, nearest = ones(path, 2048, device), ones("kernel", 2048, device)
    groups = [{"params": [p]}, {"params": [nearest], "stochastic_rounding": False}]
    optimizer = optim.AdamW(groups, lr=1e-4, weight_decay=0, stochastic_rounding=True)
    steps = 1000 if path == "kernel" else 250  # torch's path is slow.

    def second_moments_after_the_steps():
        for _ in range(steps):
            optimizer.step()
        return [optimizer.state[each]["exp_avg_sq"].float().mean().item() for each in (p, nearest)]

    risen, stuck = second_moments_after_the_steps()
    assert p.float().mean().item() == pytest.approx(1 - steps * 1e-4, abs=0.002)
    assert (nearest == 1).all()
    assert risen == pytest.approx(1 - 0.999**steps, rel=0.01)
    optimizer.zero_grad(set_to_none=False)
    decayed, still = second_moments_after_the_steps()
    assert decayed == pytest.approx(risen * 0.999**steps, rel=0.01)
    assert still == stuck


def coin_tosses(name, path, device, size):
    """Whether values that lie halfway went up, as 1 or -1: by step, parameter, column and index."""
    params = [ones(path, size, device) for _ in range(3)]
    # The weights fall by half their spacing, and so do moments of 1 without a gradient.
    beta, trust = 1 - 2**-9, {"min_coeff": 1, "max_coeff": 1, "bias_correction": False}
    settings = {"lr": 2**-9, "betas": (beta, beta), "weight_decay": 1, "eps": 1e30}
    groups = [{"params": params[:2]}, {"params": params[2:]}]
    optimizer = stochastic(name, groups, **settings, **trust if name == "Lamb" else {})
    optimizer.step()
    tosses = []
    for _ in range(3):
        columns = [tensor for p in params for tensor in tensors_of(optimizer, p)]
        for tensor in columns:
            tensor.fill_(1)
        optimizer.zero_grad(set_to_none=False)
        optimizer.step()
        tosses += [torch.where(tensor == 1, 1.0, -1.0) for tensor in columns]
    return torch.stack(tosses)


@pytest.mark.parametrize(
    ("name", "path"), [("AdamW", "kernel"), ("Lamb", "kernel"), ("AdamW", "torch")]
)
def test_steps_parameters_columns_and_elements_are_independent(name, path, device):
    size = 2**16
    tosses = coin_tosses(name, path, device, size)
    assert tosses.mean(1).abs().max() < 5 / size**0.5
    # The correlation of every two rows, and of each with itself, at every shift.
    spectra = torch.fft.rfft(tosses)
    for row, spectrum in enumerate(spectra):
        correlations = torch.fft.irfft(spectra[row:] * spectrum.conj()) / size
        correlations[0, 0] = correlations[0, size // 2] = 0  # These pair elements twice.
        assert correlations.abs().max() < 6.5 / size**0.5


@both_paths
def test_a_change_of_a_thousandth_of_the_spacing_is_kept(path, device):
    size, chance = 2**20, 2**-10
    p = ones(path, size, device)
    optim.Lion([p], lr=2**-8 * chance, stochastic_rounding=True).step()
    assert (p != 1).sum().item() == pytest.approx(size * chance, abs=5 * (size * chance) ** 0.5)


@both_paths
@pytest.mark.parametrize("name", FIVE)
def test_the_bits_keep_changing_where_a_float32_count_stops(name, path, device):
    p, nearest = ones(path, 20_000, device), ones("kernel", 5, device)
    groups = [{"params": [p]}, {"params": [nearest], "stochastic_rounding": False}]
    optimizer = CASES[name][0](groups, lr=1e-3, stochastic_rounding=True)
    optimizer.step()
    results, counts = [], []
    for start in (2**24 - 1, 2**25 - 4):
        for each in (p, nearest):
            optimizer.state[each]["step"].fill_(start if each is p else 2**24)
        for _ in range(3):
            for tensor in tensors_of(optimizer, p):
                tensor.fill_(1)
            optimizer.step()
            results.append(p.clone())
            counts.append(optimizer.state[p]["step"].item() - 2**24)
    assert counts == [0, 2, 4, 2**24 - 2, 0, 2]
    assert len(torch.stack(results[:4]).float().unique(dim=0)) == 4
    assert optimizer.state[nearest]["step"] == 2**24


@pytest.mark.parametrize("name", ["AdamW", "Lion"])
def test_the_bits_ignore_threads_addresses_generators_and_other_gradients(name, device):
    values, gradient = torch.randn(2, 300_001).to(device, BF16)

    def stepped(offset, others_have_gradients):
        params = parameters([0, 5] * 40, device, BF16)
        give_gradients(params if others_have_gradients else [])
        p = torch.cat([values[:offset], values])[offset:]
        p.grad = gradient
        optimizer = stochastic(name, [*params, p])
        generator = torch.get_rng_state()
        optimizer.step()
        assert torch.equal(torch.get_rng_state(), generator)
        return p

    first, threads = stepped(0, True), torch.get_num_threads()
    torch.set_num_threads(1 if threads > 1 else 2)
    try:
        second = stepped(1, False)
    finally:
        torch.set_num_threads(threads)
    # A GPU's code for unaligned tensors may fuse other operations, which could tip a rounding.
    assert (first != second).sum() <= (0 if device == "cpu" else 30)


@both_paths
@pytest.mark.parametrize("name", FIVE)
def test_a_run_resumes_bit_for_bit(name, path, device):
    params = [on_path(path, torch.randn(size, device=device)) for size in (3000, 70)]
    give_gradients(params)
    first = stochastic(name, params)
    first.step(), first.step()
    torch.save(first.state_dict(), saved := io.BytesIO())
    resumed = CASES[name][0]([on_path(path, p) for p in params])  # The setting is in the state.
    resumed.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    results = []
    for optimizer in (pickle.loads(pickle.dumps(first)), resumed, first):
        own = optimizer.param_groups[0]["params"]
        for p, original in zip(own, params, strict=True):
            p.grad = original.grad
        optimizer.step(), optimizer.step()
        results.append([tensors_of(optimizer, p) for p in own])
    torch.testing.assert_close(results[:2], [results[2]] * 2, rtol=0, atol=0)


@pytest.mark.parametrize("name", FIVE)
def test_the_setting_survives_an_older_checkpoint_and_reaches_added_groups(name):
    old, added = ones("kernel", 5000, "cpu"), ones("kernel", 5000, "cpu")
    earlier = CASES[name][0]([old], lr=1e-4)
    earlier.step()
    assert "stochastic_rounding" not in earlier.state_dict()["param_groups"][0]
    assert (old == 1).all()
    optimizer = CASES[name][0]([old], lr=1e-4, stochastic_rounding=True)
    optimizer.load_state_dict(earlier.state_dict())
    optimizer.add_param_group({"params": [added]})
    optimizer.step()
    assert (old < 1).any()
    assert (added < 1).any()


@pytest.mark.parametrize("name", FIVE)
def test_wider_parameters_are_stepped_as_without_it(name, device):
    params = [p for dtype in (F32, torch.float64) for p in parameters([100], device, dtype)]
    same = copy.deepcopy(params)
    give_gradients(params)
    for p, other in zip(params, same, strict=True):
        other.grad = p.grad
    stochastic(name, params).step()
    CASES[name][0](same, **CASES[name][2]).step()
    torch.testing.assert_close(params, same, rtol=0, atol=0)


def test_a_sparse_gradient_moves_only_its_rows(device):
    p = torch.ones(3, 20_000, dtype=BF16, device=device)
    p.grad = (p * torch.tensor([[0], [1], [0]], device=device)).to_sparse(1)
    optim.Adagrad([p], lr=1e-3, stochastic_rounding=True).step()
    assert (p[::2] == 1).all()
    assert p[1].double().mean().item() == pytest.approx(0.999, abs=1e-4)


@pytest.mark.parametrize("name", FIVE)
def test_float16_is_refused_before_anything_changes(name, device):
    params = parameters([8], device, BF16) + parameters([8], device, F16)
    give_gradients(params)
    before = [p.detach().clone() for p in params]
    with pytest.raises(TypeError, match=r"\[1\] is torch.float16, and stochastic_rounding is for"):
        stochastic(name, params).step()
    torch.testing.assert_close(params, before, rtol=0, atol=0)


def test_bad_settings_are_refused_at_once():
    params = parameters([1], "cpu", BF16)
    for name in FIVE:
        with pytest.raises(TypeError, match="stochastic_rounding"):
            CASES[name][0](params, stochastic_rounding="no")
        with pytest.raises(TypeError, match="stochastic_rounding"):
            CASES[name][0]([{"params": params, "stochastic_rounding": "no"}])
    with pytest.raises(ValueError, match="turn off differentiable"):
        optim.Adam(params, differentiable=True, stochastic_rounding=True)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["amsgrad", *FIVE])
def test_both_devices_draw_the_same_bits(name):
    values, gradient = torch.randn(2, 100_003).to(BF16)
    results = []
    for device in ("cpu", "cuda"):
        p = values.to(device, copy=True)
        p.grad = gradient.to(device)
        (optimizer := stochastic(name, [p])).step()
        results.append(torch.stack(tensors_of(optimizer, p)).cpu())
    # Their arithmetic differs in the last bits. With other random bits, a third would differ.
    assert (results[0] != results[1]).float().mean() < 0.005


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "path"), [*((name, "kernel") for name in FIVE), ("Adam", "torch")]
)
def test_each_replay_of_a_graph_draws_what_an_ordinary_step_would(name, path):
    captured, ordinary = ones(path, 20_000, "cuda"), ones(path, 20_000, "cuda")
    settings = {"lr": 1e-3} | ({"capturable": True} if path == "torch" else {})
    optimizer, reference = (stochastic(name, [p], **settings) for p in (captured, ordinary))
    optimizer.step(), reference.step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        optimizer.step()
    moved = []
    for _ in range(2):
        captured.fill_(1), ordinary.fill_(1)
        graph.replay(), reference.step()
        assert torch.equal(captured, ordinary)
        moved.append(captured != 1)
    # With the same bits, nearly all that moved in the second replay would have moved in the first.
    assert 0 < (moved[0] & moved[1]).sum() < 0.6 * moved[1].sum()
