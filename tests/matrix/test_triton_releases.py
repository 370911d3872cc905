"""The Triton of each torch from 2.4 on launches a kernel with no compiler."""

import pytest

from triton_runs import environment, launch


@pytest.mark.parametrize(
    "release", ["3.0.0", "3.1.0", "3.3.1", "3.4.0", "3.5.1", "3.6.0", "3.7.0", "3.8.0"]
)
def test_a_kernel_is_launched(release, tmp_path):
    launchers = ["__triton_launcher"] if release < "3.7" else []
    assert launch(environment(tmp_path, release))[0] == ["cuda_utils", *launchers]
