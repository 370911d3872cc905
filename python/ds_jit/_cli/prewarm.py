import argparse
import contextlib
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ds_jit import CacheMissError, Error, _catalog, _core
from ds_jit._cli import prewarm_check
from ds_jit._cli.command import Commands, Outcome, add_command, counted, user_path
from ds_jit._cli.layers import describe_pack, entries_of
from ds_jit._environment import temporary_variable
from ds_jit._kernel.dtypes import dtype_names
from ds_jit._kernel.targets import gpus_named, means_the_gpus_here
from ds_jit._libraries import is_library, kernels_of, variants_of
from ds_jit._packaged import host_code, manifest
from ds_jit._terminal import progress
from ds_jit.cpp_extension import _compile as _compile_extension
from ds_jit.deepspeed.ops import ops_by_name
from ds_jit.deepspeed.ops.known_ops import FROM_SOURCES

# The first driver of each CUDA major release. It runs the cubins of the whole release.
_FIRST_DRIVERS = {11: 450, 12: 525, 13: 580}
_MIGRATED = "Also added {} that this release will use in place of another release's."
_NO_GPU_TARGET = "No GPU kernels: there is no GPU here, and --arch names none."


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "prewarm", prewarm)
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    parser.add_argument(
        "--ops",
        **several,
        help="ops, libraries, packages from `ds-jit install`, or package.module:ATTRIBUTE "
        "(default: the ops that have ds_jit's own kernels, unless --from)",
    )
    parser.add_argument("--dtypes", **several, help="more dtypes for the libraries' templates")
    parser.add_argument(
        "--arch",
        **several,
        help="GPUs, such as 8.0,9.0+PTX (default: TORCH_CUDA_ARCH_LIST, else those here)",
    )
    parser.add_argument(
        "--cpu",
        **several,
        metavar="LEVEL",
        help="CPU levels, such as x86-64-v3 (default: all; with --check, the one here)",
    )
    parser.add_argument(
        "--from",
        **several,
        dest="caches",
        type=user_path,
        metavar="CACHE",
        help="the kernels in this cache directory or pack, your own included",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=user_path,
        metavar="FILE",
        help="the pack to write (default: a new one in the cache directory)",
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="compile nothing, and fail if anything is missing (without --ops, --from or --output, "
        "of the kernels that the packs in DS_JIT_CACHE_PATH hold)",
    )


def prewarm(options: argparse.Namespace) -> Outcome:
    """Compile kernels ahead of time into one pack. Needs no GPU or driver."""
    is_unscoped = options.check and not (options.ops or options.caches or options.output)
    packs = prewarm_check.read_only_packs() if is_unscoped else []
    if packs:
        options.caches = [pack["path"] for pack in packs]
    words = _words(options.ops)
    libraries = [
        word for word in words if _op_name(word) not in _core.op_names() and is_library(word)
    ]
    packages = {word: folder for word in words if (folder := _package_named(word))}
    named = [_op_name(word) for word in words if word not in (*libraries, *packages)]
    _check_op_names(named)
    from_sources = [name for name in dict.fromkeys(named) if name in FROM_SOURCES]
    named = [name for name in named if name not in from_sources]
    ops = _core.op_names() if "all" in named or not (words or options.caches) else named
    # Importing a library may load an extension, which DS_JIT_COMPILE=never must not stop here.
    with (
        contextlib.nullcontext() if options.check else temporary_variable("DS_JIT_COMPILE", "auto")
    ):
        variants, jobs = _declared_by(libraries, _words(options.dtypes))
    jobs += [job for name in from_sources for job in _jobs_from_sources(name, options)]
    jobs += [job for name in packages for job in _jobs_from_sources(name, options, packages[name])]
    architectures = " ".join(options.arch or [_core.setting("TORCH_CUDA_ARCH_LIST")])
    gpus = _gpus(architectures, options)
    cpus = _core.cpus(" ".join(options.cpu or ["native" if options.check else "all"]))
    tasks, unread, foreign = _core.plan(ops, variants, jobs, options.caches or [], gpus + cpus)
    if _is_for_kernel_injection(ops, tasks, options):
        tasks, unread, foreign = _core.plan(
            [*ops, "generation"], variants, jobs, options.caches or [], gpus + cpus
        )
    recorded, migrated, left_out = _recorded_extensions(foreign, options)
    recorded += _recorded_graphs(foreign, left_out)
    tasks += _core.plan_more(tasks, recorded, migrated, gpus + cpus)
    if packs:
        tasks = prewarm_check.to_run_from(packs, tasks)
    else:
        jobs += recorded
    unread += left_out
    for problem in unread:
        _core.log_warning(problem)

    lacks_gpu = not gpus and means_the_gpus_here(architectures)
    has_cuda = not all(each.portable for each in variants) or any(job.is_for_gpu for job in jobs)
    if options.check and lacks_gpu and (options.arch or has_cuda or _expects_a_gpu(named, options)):
        raise Error(
            f"the kernels are for a GPU, and none works here: {_core.why_no_local_gpu()}. To check "
            "for other machines, name their GPUs with --arch; to check only the CPU, give "
            "--arch none"
        )
    if not (tasks or (options.check and unread)):
        raise ValueError(
            "there is no kernel for these targets; see --ops, --from, --arch and --cpu"
        )
    if not options.check:
        outcome = _compile(tasks, options)
    elif packs:
        outcome = prewarm_check.check_node(tasks, unread, options.caches)
    else:
        tasks = prewarm_check.without_migrations(tasks, options.output)
        outcome = prewarm_check.check(tasks, unread, options.output)
    if not gpus and not options.arch:
        outcome.text += f"\n{_NO_GPU_TARGET}"
    return outcome


def _words(values: list[str] | None) -> list[str]:
    return re.findall(r"[^\s,;]+", " ".join(values or ()))


def _op_name(word: str) -> str:
    return word.lower().replace("-", "_")


def _check_op_names(names: list[str]) -> None:
    try:
        for name in names:
            if name != "all":
                _catalog.require_known(name)
    except ValueError as error:
        raise ValueError(
            f"{error}. Name a library by its entry point in ds_jit.kernels, or as "
            "package.module:ATTRIBUTE"
        ) from None


def _declared_by(
    libraries: list[str], dtypes: list[str]
) -> tuple[list[_core.Variant], list[_core.Job]]:
    if dtypes and not libraries:
        raise ValueError("--dtypes is for a library's kernels; name the library with --ops")
    declared = [each for library in libraries for each in kernels_of(library)]
    kernels = [each for each in declared if not isinstance(each, _core.Extension)]
    jobs = [job for each in declared if isinstance(each, _core.Extension) for job in each.jobs()]
    return variants_of(kernels, dtype_names(dtypes)), jobs


def _package_named(word: str) -> Path | None:
    is_op = _op_name(word) in (*_core.op_names(), *FROM_SOURCES, "all")
    return None if is_op else manifest.installed_folders().get(manifest.folder_name(word))


def _jobs_from_sources(
    name: str, options: argparse.Namespace, package: Path | None = None
) -> list[_core.Job]:
    """Only host code can list the kernels of an op or a package, so that is fetched first."""
    if options.output and options.output.is_file():
        _core.add_cache(options.output)
    try:
        with temporary_variable("DS_JIT_COMPILE", "never" if options.check else "auto"):
            if package is None:
                return ops_by_name.jobs_of(name)
            groups = host_code.fetch(manifest.Manifest.read(package))
            return [job for units in groups for job in _core.extension_jobs(units)]
    except CacheMissError:
        raise Error(
            f"missing: the host code of {name}; run `ds-jit prewarm --ops {name}` without --check"
        ) from None


def _recorded_extensions(
    records: list[_core.Record], options: argparse.Namespace
) -> tuple[list[_core.Job], list[_core.Job], list[str]]:
    """The jobs of this release's extensions, those of another's, and what is left out of both."""
    groups, left_out = _core.recorded_extensions(records)
    jobs: dict[bool, list[_core.Job]] = {False: [], True: []}
    for units, is_migration in groups:
        try:
            # Only the host code can list the kernels.
            with temporary_variable("DS_JIT_COMPILE", "never" if options.check else "auto"):
                _compile_extension.fetch(units)
            jobs[is_migration] += _core.extension_jobs(units)
        except CacheMissError:
            jobs[is_migration] += [unit.job() for unit in units]
            if not is_migration:
                left_out += [f"the kernels of {unit.name}, which is not cached." for unit in units]
        except Error as error:
            left_out.append(f"{units[0].name} is left out: {error}")
    return jobs[False], jobs[True], left_out


def _recorded_graphs(records: list[_core.Record], left_out: list[str]) -> list[_core.Job]:
    """The CPU kernels of torch.compile, which only the torch that wrote them can use."""
    kernels = _core.recorded_inductor_kernels(records)
    here = None
    if kernels and find_spec("torch"):
        from ds_jit._hook.inductor_kernel import TORCH_IDENTITY, job_of

        here = TORCH_IDENTITY
    left_out += [
        f"The kernels that torch.compile wrote under torch {other.split()[0]} are left out, "
        "because that build of torch is not installed here."
        for other in sorted({identity for _, _, identity in kernels if identity != here})
    ]
    return [job_of(text, options) for text, options, identity in kernels if identity == here]


def _is_for_kernel_injection(
    ops: list[str], tasks: list[_core.Task], options: argparse.Namespace
) -> bool:
    """Injection uses the generation op for some models, where older releases used DeepSpeed's."""
    migrates = any(task.is_migration and "inference::decode" in task.name for task in tasks)
    is_meant = "transformer_inference" in ops or (migrates and not options.check)
    return is_meant and "generation" not in ops


def _gpus(architectures: str, options: argparse.Namespace) -> list[_core.Machine]:
    gpus = gpus_named(architectures, "--arch" if options.arch else "TORCH_CUDA_ARCH_LIST")
    if means_the_gpus_here(architectures):
        return gpus
    # Container images often set the variable, and a check on a node is still about its own GPUs.
    return gpus + _core.local_gpus() if gpus and options.check and not options.arch else gpus


def _expects_a_gpu(ops: list[str], options: argparse.Namespace) -> bool:
    """Whether the ops that were named, or the packs being checked, are meant for a GPU."""
    if any(
        _core.op_kernels(op, "cuda") and not _core.op_kernels(op, "cpu")
        for op in set(ops) - {"all"}
    ):
        return True
    settings = _core.settings()
    layers = [options.output] if options.output else [settings["directory"], *settings["read_only"]]
    files = [file for layer in layers if layer for file in _core.cache_files(layer) if file["pack"]]
    files += [file for cache in options.caches or () for file in _core.cache_files(cache)]
    return any(prewarm_check.is_gpu(entry["target"]) for entry in entries_of(files))


def _compile(tasks: list[_core.Task], options: argparse.Namespace) -> Outcome:
    start = time.perf_counter()
    work = _core.Prewarm(tasks, options.output)
    outcomes, failures = _run_in_parallel(work, len(tasks))
    if len(failures) == len(tasks):
        raise Error(failures[0])
    pack = work.write()

    seconds = time.perf_counter() - start
    asked_for = [task for task in tasks if not task.is_migration]
    done = Counter(
        "migrated" if tasks[task].is_migration and outcome != "unsuited" else outcome
        for task, outcome in outcomes.items()
    )
    unsuited = sorted({tasks[task].name for task in outcomes if outcomes[task] == "unsuited"})
    drivers = _drivers_needed(work.targets_and_compilers())
    targets = ", ".join(dict.fromkeys(task.target for task in tasks))
    lines = [
        *failures,
        *(f"{name} does not compile for the CPU, and is kept for GPUs only." for name in unsuited),
        f"{counted(len(asked_for), 'kernel')} for {targets}: {done['compiled']} compiled, "
        f"{done['cached']} cached, {len(failures)} failed, in {seconds:.1f} s.",
        *([_MIGRATED.format(counted(done["migrated"], "kernel"))] if done["migrated"] else []),
        describe_pack(pack),
        *(f"{target} needs {driver}." for target, driver in drivers.items()),
    ]
    counts = {each: done[each] for each in ("compiled", "cached", "migrated")}
    data = {"ok": not failures, "kernels": len(asked_for), **counts, "failed": failures}
    data |= {"gpu_only": unsuited, "pack": pack, "drivers": drivers, "seconds": seconds}
    return Outcome(data, "\n".join(lines), ok=not failures)


def _run_in_parallel(work: _core.Prewarm, count: int) -> tuple[dict[int, str], list[str]]:
    """Each task's outcome, and the errors. One kernel's error does not stop the others."""
    outcomes: dict[int, str] = {}
    failures = []
    threads = ThreadPoolExecutor()
    try:
        with progress.bar("prewarm", count, "kernel") as bar:
            futures = {threads.submit(work.run, task): task for task in range(count)}
            for future in as_completed(futures):
                try:
                    outcomes[futures[future]] = future.result()
                except Error as error:
                    failures.append(str(error))
                bar.update()
    finally:
        work.cancel()  # Ctrl-C reaches only this thread, and not the compilers.
        threads.shutdown(cancel_futures=True)
    return outcomes, sorted(failures)


def _drivers_needed(targets_and_compilers: set[tuple[str, str]]) -> dict[str, str]:
    needs = {}
    for target, compiler in sorted(targets_and_compilers):
        release = compiler.partition("-")[2]
        if target.startswith("compute_"):
            needs[target] = f"a driver for CUDA {release} or later"
        elif target.startswith("sm_"):
            major = int(release.partition(".")[0])
            number = f" ({_FIRST_DRIVERS[major]} or later)" if major in _FIRST_DRIVERS else ""
            needs[target] = f"a driver for CUDA {major}{number}"
    return needs
