"""Mistakes get a short message that names the cause, and settings work as people type them."""

import functools
import inspect
import json
import os
import re

import pytest
import torch
from torch.utils import cpp_extension

import ds_jit
from ds_jit import _core
from support import HEADER, SAXPY, cli, kernel, python


def functions_of(op):
    for name, value in vars(ds_jit.load(op)).items():
        if inspect.isbuiltin(value) and not name.startswith("__"):
            yield value


def parameters_of(function):
    words = re.fullmatch(r"\w+\((.*)\)", function.__doc__)[1].split(", ")
    return [word.partition("=")[0] for word in words if word not in ("", "/", "*ignored")]


@pytest.mark.parametrize("op", sorted(set(_core.op_names()) - {"gds", "pin_memory"}))
def test_every_function_names_a_wrong_argument_in_one_line(op):
    """Each argument starts as a str, and becomes something else once it has been complained of."""
    large, named = torch.zeros(50, 50), 0
    for function in functions_of(op):
        names = parameters_of(function)
        if not names:
            continue
        arguments = {name: None if name == "filename" else "1e-3" for name in names}
        for _ in names:
            with pytest.raises((TypeError, ValueError)) as raised:
                function(*arguments.values())
            message = str(raised.value)
            assert len(message) < 200
            culprit = re.match(r"(\w+) is a str\b.*; pass (.*)", message)
            if not culprit or arguments.get(culprit[1]) != "1e-3":
                break
            named += 1
            if "list" in culprit[2] or "op's" in culprit[2] or "dict" in culprit[2]:
                break
            arguments[culprit[1]] = large if "Tensor" in culprit[2] else 1
            if "1e-3" not in [each for each in arguments.values() if isinstance(each, str)]:
                break
        with pytest.raises(
            TypeError, match=rf"^\w+ is missing the argument {names[0]}; call it as "
        ) as raised:
            function()
        assert len(str(raised.value)) < 400
    assert named > 0


def test_a_learning_rate_that_is_a_string_is_named():
    lists = [[torch.ones(16, 16) for _ in range(8)] for _ in range(4)]
    with pytest.raises(TypeError, match=r"^lr is a str \('1e-3'\); pass a number$"):
        ds_jit.load("fused_adam").multi_tensor_adam(0, None, lists, "1e-3", 0.9, 0.9, 1, 1, 1, 1, 0)
    with pytest.raises(TypeError, match=r"^lr is a str \('1e-3'\); pass a number$"):
        ds_jit.optim.Lion(lists[0], lr="1e-3")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda op: op.aio_handle(block_size="1M"), r"block_size is a str \('1M'\); pass an int"),
        (
            lambda op: op.aio_handle().sync_pread(torch.ones(1), None),
            "filename is None; pass a path",
        ),
        (lambda op: op.aio_handle().sync_pread([1], "a"), "buffer is a list; pass a torch.Tensor"),
        (lambda op: op.aio_handle().sync_pread(torch.ones(1), "a", 1.5), "file_offset is a float"),
        (lambda op: op.aio_handle().wait(1), r"wait got 2 arguments; call it as wait\(self\)"),
        (lambda op: op.aio_handle().read(1, "a", True, ofset=1), "read got the keyword ofset"),
    ],
)
def test_a_handle_s_methods_name_them_too(call, message):
    with pytest.raises(TypeError, match="^" + message):
        call(ds_jit.load("async_io"))


@pytest.mark.parametrize("on_gpu", [False, pytest.param(True, marks=pytest.mark.linux)])
@pytest.mark.parametrize("name", ["saxyp", "ns::saxyp", "other::saxpy", "saxyp<float>"])
def test_a_mistyped_kernel_name_says_so(name, on_gpu):
    program = ds_jit.Program(SAXPY + "namespace ns {}", name="mine.cu")
    with pytest.raises(
        ds_jit.CompileError, match=f"^mine.cu has no kernel named {name} "
    ) as raised:
        program.kernel(name)._parameters(True, on_gpu)
    assert "\n" not in str(raised.value)


def test_other_errors_are_not_taken_for_a_mistyped_name():
    template = f"{HEADER} template <class T> DS_JIT_KERNEL k(int64_t i) {{}}"
    for source, name in ((template, "k<flaot>"), (f"{template} int x = nope;", "absent")):
        with pytest.raises(ds_jit.CompileError, match="does not compile"):
            ds_jit.Program(source).kernel(name)[1]()


def test_writing_a_tensor_that_requires_grad_is_refused(device):
    source = f"{HEADER} template <class T> DS_JIT_KERNEL k(int64_t i, T* x) {{ x[i] *= 10; }}"
    k = ds_jit.Program(source).kernel("k")
    tracked = torch.ones(3, device=device, requires_grad=True) * 2
    for launch in (k[3], k[3], functools.partial(k.as_op("messages::times_ten"), 3)):
        with pytest.raises(ValueError, match="k<float> may write to a tensor that requires grad"):
            launch(tracked)
    assert (tracked.tolist(), tracked._version) == ([2] * 3, 0)
    with torch.no_grad():
        k[3](tracked)
    k[3](tracked.detach())
    copy = torch.empty_like(tracked)
    kernel("const float* x, float* y", "y[i] = x[i];")[3](tracked, copy)
    assert copy.tolist() == [200] * 3


@pytest.mark.parametrize("quote", ['"{}"', " '{}' \r"])
def test_quotes_and_blanks_work_in_every_variable(quote, tmp_path):
    folders = [tmp_path / "a b", tmp_path / "c"]
    values = {"CACHE_DIR": tmp_path, "CACHE_MAX_SIZE": "1K", "COMPILE": "never", "LOG": "info"}
    values |= {"DISABLE": "1", "NVRTC": tmp_path / "nvrtc"}
    env = {f"DS_JIT_{name}": quote.format(value) for name, value in values.items()}
    env["DS_JIT_CACHE_PATH"] = os.pathsep.join(map(quote.format, folders))
    env["CUDA_HOME"] = quote.format(tmp_path)
    script = """
        import json
        from ds_jit import _core, _hook, _installation
        _core.log_info("heard")
        toolkit = _installation.toolkit_folders()[0]
        more = [_core.nvrtc_libraries(), toolkit, _hook.is_disabled()]
        print(json.dumps([_core.settings(), *more], default=str))
    """
    result = python(script, env=env)
    settings, *more = json.loads(result.stdout)
    assert settings["read_only"] == list(map(str, folders))
    assert (settings["directory"], settings["max_size"]) == (str(tmp_path), 1024)
    assert not settings["may_compile"]
    assert more == [[str(tmp_path / "nvrtc")], str(tmp_path), True]
    assert "heard" in result.stderr
    native = {"TORCH_CUDA_ARCH_LIST": quote.format("native"), "DS_JIT_CACHE_DIR": tmp_path}
    cli("prewarm", "--ops=cpu_lion", "--cpu=v1", env=native)


def test_torch_s_architecture_list_takes_every_name_that_torch_does():
    source = inspect.getsource(cpp_extension._get_cuda_arch_flags)
    named = dict(re.findall(r"\('([A-Z][\w+]+)', '([^']+)'\)", source))
    numbered = re.findall(r"'(\d+\.\d[af]?)'", source)
    assert len(named) > 10
    assert len(numbered) > 10

    def targets(text):
        return {task.target for task in _core.plan(["fused_lion"], [], [], [], _core.gpus(text))[0]}

    for name, numbers in named.items():
        # A cubin also serves the later GPUs of its major version.
        majors = [{target[:-1] for target in targets(text)} for text in (name, numbers)]
        assert majors[0] == majors[1]
        assert min(targets(numbers)).startswith("compute") or targets(name) == targets(numbers)
    for number in numbered:
        assert len(targets(f"{number}+PTX")) == 2
