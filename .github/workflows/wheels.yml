name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Allow the namespaces in which the tests hide the toolchain
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  linux:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Build the wheel and the sdist
        run: |
          pip install uv
          uv pip install --system --group build
          python tools/wheels.py --python ${{ matrix.python }}
      - name: Test the installed wheel
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          uv pip install --system dist/*.whl torch numpy pyyaml pytest pytest-xdist accelerate
          ds-jit install-deepspeed
          pytest -n auto --dist loadgroup -m "not slow"
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.python }}
          path: dist/

  windows-build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: make wheel-windows
      - uses: actions/upload-artifact@v4
        with:
          name: windows
          path: dist/

  windows:
    needs: windows-build
    runs-on: windows-2025
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.12", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: windows
          path: dist
      - run: pip install torch numpy pefile pyyaml pytest tqdm nvidia-cuda-nvrtc-cu12 nvidia-cuda-nvrtc
      - run: pip install --find-links dist --only-binary ds-jit ds-jit
      - run: pytest
