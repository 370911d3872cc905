"""ds_jit.optim, element by element, against float64 optimizers."""

import copy
import inspect
import io
import math
import pickle

import pytest
import torch

from ds_jit import optim
from optim_cases import CASES, FIVE, give_gradients, parameters
from plain_optimizers import Lamb
from test_adam import BF16, F16, F32, SIZES, assert_rounded_from


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


class Twin:
    """Our optimizer, and a float64 reference that is given the same gradients."""

    def __init__(self, case, groups):
        ours, theirs, settings = case
        exact = [g | {"params": [p.detach().double() for p in g["params"]]} for g in groups]
        self.pairs = [
            pair
            for group, other in zip(groups, exact, strict=True)
            for pair in zip(group["params"], other["params"], strict=True)
        ]
        self.ours, self.theirs = ours(groups, **settings), theirs(exact, **settings)

    def step(self):
        for p, exact in self.pairs:
            exact.grad = None if p.grad is None else p.grad.double()
        self.ours.step()
        self.theirs.step()

    def check_one_step(self):
        """Within one rounding. The reference then goes on from the rounded values."""
        for p, exact in self.pairs:
            exact.grad = None if p.grad is None else p.grad.double()
        self.ours.step()
        for p, exact in self.pairs:
            if isinstance(self.ours, optim.Lamb) and p.grad is not None:
                stored = [self.ours.state[p][name].double() for name in Lamb.MOMENTS]
                self.theirs.state[exact]["stored"] = stored
        self.theirs.step()
        for p, exact in self.pairs:
            state, reference = self.ours.state.get(p, {}), self.theirs.state.get(exact, {})
            assert state.get("step", 0) == reference.get("step", 0)
            moments = [(state[name], reference[name]) for name in state if name != "step"]
            for actual, wanted in [(p.detach(), exact), *moments]:
                assert_rounded_from(actual, wanted)
                wanted.copy_(actual)


@pytest.mark.parametrize("dtype", [F32, F16, BF16], ids=str)
def test_every_edge_and_unaligned_views(case, device, dtype):
    params = parameters(SIZES, device, dtype)
    params += [p.detach()[1:].requires_grad_() for p in parameters([6, 5002], device, dtype)]
    twin = Twin(case, [{"params": params}])
    for _ in range(3):
        give_gradients(params)
        twin.check_one_step()


def test_many_steps_with_a_schedule_and_missing_gradients(case, device):
    params = parameters([3000, (7, 9), 0, (), 50], device)
    twin = Twin(case, [{"params": params[:3]}, {"params": params[3:], "weight_decay": 0}])
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR
    schedules = [cosine(each, 200) for each in (twin.ours, twin.theirs)]
    for step in range(200):
        for number, p in enumerate(params):
            p.grad = None if (step + 3) % (number + 2) == 1 else torch.randn_like(p)
        twin.step()
        for schedule in schedules:
            schedule.step()
    errors = torch.cat([(p - exact).abs().flatten() for p, exact in twin.pairs])
    # One of Lion's signs may have hung on the last bit.
    assert (errors > 2e-5).sum() <= isinstance(twin.ours, optim.Lion)


def test_mixed_dtypes_and_devices_in_one_group(case, device):
    params = [p for d in (device, "cpu") for t in (F32, BF16, F16) for p in parameters([70], d, t)]
    twin = Twin(case, [{"params": params[::2] + params[1::2]}])
    for _ in range(2):
        give_gradients(params)
        twin.check_one_step()


@pytest.mark.parametrize("name", ["AdamW", "Lamb"])
def test_thousands_of_tensors_with_empty_ones_anywhere(name, device):
    sizes = torch.randint(0, 300, (2000,)).tolist()
    sizes[0] = sizes[64] = sizes[75] = sizes[496] = sizes[-1] = 0
    twin = Twin(CASES[name], [{"params": (params := parameters(sizes, device))}])
    give_gradients(params)
    twin.check_one_step()


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["AdamW", "Adagrad", "Lion"])
def test_launches_that_overlap_follow_earlier_work_and_precede_later_work(name):
    kind, _, settings = CASES[name]
    params = parameters([2**22, *[3000] * 200], "cuda")
    separate = [p.detach().clone() for p in params]
    together, in_turn = (
        kind(params, **settings),
        kind([{"params": p} for p in separate], **settings),
    )
    for p, other in zip(params, separate, strict=True):
        p.grad = other.grad = torch.empty_like(p)
    for _ in range(20):
        torch.cuda._sleep(20_000_000)  # So that everything below is queued before it runs.
        for p in params:
            p.grad.normal_()
        together.step()
        seen = torch.cat([p.detach() for p in params])
        in_turn.step()
        assert torch.equal(seen, torch.cat(separate))


def test_infinities_and_nans_spread_as_in_float64(case, device):
    twin = Twin(case, [{"params": (params := parameters([100] * 3, device))}])
    give_gradients(params)
    for p, special in zip(params, [math.inf, math.nan], strict=False):
        p.grad[3] = p.grad[-1] = special
    twin.check_one_step()


def test_any_dense_layout_of_weights_gradients_and_state(case, device):
    (p,) = parameters([(2, 3, 4, 5)], device)
    twin = Twin(case, [{"params": [p]}])
    give_gradients([p])
    twin.check_one_step()
    p.data = p.data.contiguous(memory_format=torch.channels_last)
    twin.check_one_step()
    p.grad = torch.rand(5, device=device).expand(2, 3, 4, 5)
    twin.check_one_step()
    assert p.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("name", ["Adam", "AdamW", "Adagrad"])
def test_arguments_and_defaults_are_torch_s(name):
    ours, theirs, _ = CASES[name]
    *shared, added = inspect.signature(ours).parameters.values()
    assert shared == list(inspect.signature(theirs).parameters.values())
    assert str(added) == "stochastic_rounding: bool = False"
    assert ours(parameters([1], "cpu")).defaults == theirs(parameters([1], "cpu")).defaults


@pytest.mark.parametrize("name", ["Adam", "AdamW", "amsgrad", "Adagrad"])
@pytest.mark.parametrize("flavour", [{}, {"foreach": True}, {"fused": True}], ids=str)
def test_a_state_dict_loads_in_both_directions(name, flavour, device):
    ours, theirs, settings = CASES[name]
    if name == "Adagrad" and "fused" in flavour:
        device = "cpu"  # Older torch has no other.
    params = parameters([100, 7], device)
    same = copy.deepcopy(params)
    reference, saved = theirs(same, **settings, **flavour), None
    for kind in (theirs, ours, theirs, ours):
        optimizer = kind(params) if saved else kind(params, **settings, **flavour)
        if saved:
            optimizer.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
        for _ in range(3):
            give_gradients(params)
            for p, other in zip(params, same, strict=True):
                other.grad = p.grad.clone()
            optimizer.step(), reference.step()
        torch.save(optimizer.state_dict(), saved := io.BytesIO())
    torch.testing.assert_close(params, same)
    torch.testing.assert_close(optimizer.state_dict()["state"], reference.state_dict()["state"])


@pytest.mark.parametrize("name", FIVE)
def test_a_pickled_or_reloaded_optimizer_goes_on_identically(name, device):
    kind, _, settings = CASES[name]
    first = kind(params := parameters([100], device), **settings)
    give_gradients(params)
    first.step()
    reloaded = kind(copy.deepcopy(params))
    reloaded.load_state_dict(copy.deepcopy(first.state_dict()))
    results, before = [], params[0].tolist()
    for optimizer in (pickle.loads(pickle.dumps(first)), reloaded, first):
        (p,) = optimizer.param_groups[0]["params"]
        p.grad = params[0].grad
        optimizer.step()
        results.append(p.tolist())
    assert results[0] == results[1] == results[2] != before


def test_closures_hooks_added_groups_and_version_counters(device):
    p, later = parameters([5, 5], device)
    optimizer, calls = optim.Lion([p], lr=torch.tensor(0.5)), []
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    optimizer.add_param_group({"params": later, "lr": 0.25})
    expected, pending = [p.detach() - 0.5, later.detach() - 0.25], p.square().sum()

    def closure():
        (p + later).sum().backward()
        return 42

    with torch.no_grad():
        assert optimizer.step(closure) == 42
    torch.testing.assert_close([p, later], expected)
    assert calls == [1]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        pending.backward()


@pytest.mark.parametrize("name", FIVE)
@pytest.mark.parametrize(
    "setting",
    [{"lr": -1}, {"lr": math.inf}, {"weight_decay": -1}, {"weight_decay": math.nan}],
    ids=str,
)
def test_bad_settings_are_refused_at_once(name, setting):
    kind = CASES[name][0]
    with pytest.raises(ValueError, match=r"lr|learning rate|weight_decay"):
        kind(parameters([1], "cpu"), **setting)
    with pytest.raises(ValueError, match=next(iter(setting))):
        kind([{"params": parameters([1], "cpu"), **setting}])


def test_other_bad_settings():
    for kind, setting, error in [
        (optim.Lion, {"betas": (0.9, 1)}, ValueError),
        (optim.Lion, {"betas": 0.9}, TypeError),
        (optim.Lion, {"lr": "1e-3"}, TypeError),
        (optim.Lamb, {"min_coeff": 11}, ValueError),
    ]:
        with pytest.raises(error, match=next(iter(setting)).rstrip("s")):
            kind(parameters([1], "cpu"), **setting)
    with pytest.raises(ValueError, match="differentiable"):
        optim.Lion([{"params": parameters([1], "cpu"), "differentiable": True}])


def to_float8(tensor):
    return tensor.to(torch.float8_e5m2)


def spoil_tensor(make):
    def spoil(optimizer, p):
        p.grad = None
        p.data = make(p.data)
        p.grad = torch.ones_like(p)

    return spoil


@pytest.mark.parametrize("stepped", [False, True], ids=["first step", "later"])
@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (spoil_tensor(to_float8), TypeError, r"\[1\]\['params'\]\[1\] is torch.float8"),
        (spoil_tensor(lambda t: t[:1].expand(8)), ValueError, "expanded"),
        (lambda _, p: setattr(p, "data", p.data[:4]), ValueError, "grad of .* in shape"),
        (lambda _, p: setattr(p, "grad", p.grad.to_sparse()), ValueError, "grad of .* sparse"),
        (lambda o, _: o.param_groups[1].update(betas=(2, 0.9)), ValueError, "beta1 is 2"),
        (lambda o, _: o.param_groups[1].update(lr=math.nan), ValueError, "lr is nan"),
    ],
    ids=["float8", "expanded", "resized", "sparse", "beta", "lr"],
)
def test_one_bad_parameter_or_setting_stops_the_whole_step(device, stepped, spoil, error, message):
    params = parameters([8] * 4, device)
    optimizer = optim.AdamW([{"params": params[:2]}, {"params": params[2:]}])
    give_gradients(params)
    if stepped:
        optimizer.step()
    spoil(optimizer, params[-1])
    before = copy.deepcopy([[p.data for p in params], optimizer.state_dict()["state"]])
    with pytest.raises(error, match=message):
        optimizer.step()
    torch.testing.assert_close([params, optimizer.state_dict()["state"]], before, rtol=0, atol=0)


def test_state_from_another_model_is_named(device):
    optimizer = optim.Adam(params := parameters([8] * 100, device))
    give_gradients(params)
    optimizer.step(), optimizer.step()
    optimizer.state[params[99]]["exp_avg"] = torch.zeros(9, device=device)
    with pytest.raises(ValueError, match=r"exp_avg of param_groups\[0\]\['params'\]\[99\] has 9"):
        optimizer.step()
    assert optimizer.state[params[0]]["step"] == 2


def test_state_that_is_moved_in_place_is_followed_and_still_checked(device):
    twin = Twin(CASES["AdamW"], [{"params": (params := parameters([8], device))}])
    give_gradients(params)
    twin.check_one_step()
    moment = twin.ours.state[params[0]]["exp_avg"]
    moment.data = moment.clone()
    twin.check_one_step()
    moment.data = moment[:4].clone()
    with pytest.raises(ValueError, match="has 4 elements"):
        twin.ours.step()


@pytest.mark.parametrize("offset", [0, 3])
def test_state_that_is_freed_or_lazily_negated_is_refused(device, offset):
    optimizer = optim.Lion(params := parameters([8], device))
    give_gradients(params)
    optimizer.step()
    freed, negated = (torch.zeros(8 + offset, device=device)[offset:] for _ in range(2))
    freed.untyped_storage().resize_(0)
    for moment, message in [(freed, "has no memory"), (torch._neg_view(negated), "negated")]:
        optimizer.state[params[0]]["exp_avg"] = moment
        with pytest.raises(ValueError, match=message):
            optimizer.step()


@pytest.mark.gpu
@pytest.mark.xdist_group("huge")
@pytest.mark.parametrize("name", ["amsgrad", "Adagrad"])
def test_more_than_2_to_the_31_elements(name):
    """The parameter repeats a short one, which is the reference for every element."""
    period, repeats = 4099, 2**31 // 4099 + 2
    twin = Twin(CASES[name], [{"params": (short := parameters([period], "cuda", BF16))}])
    give_gradients(short)
    long = short[0].detach().repeat(repeats)
    long.grad = short[0].grad.repeat(repeats)
    CASES[name][0]([long], **CASES[name][2]).step()
    twin.check_one_step()
    assert (long.view(repeats, period) == short[0]).all()
    del long
    torch.cuda.empty_cache()
