from ds_jit import _core
from ds_jit._libraries import _as_kernels


def compile_kernels(loaded, arch="8.6"):
    """The names of an extension's modules, once each has compiled."""
    (extension,) = _as_kernels(loaded)
    jobs = [job for job in extension.jobs() if job.is_for_gpu]
    tasks = _core.plan([], [], jobs, [], _core.gpus(arch))[0]
    work = _core.Prewarm(tasks)
    for task in range(len(tasks)):
        work.run(task)
    return sorted(job.kernel for job in jobs)
