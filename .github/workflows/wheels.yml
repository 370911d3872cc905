name: Wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        include:
          - targets: demo test lint
          - targets: wheels
            artifact: linux
          - targets: wheel-windows
            artifact: windows
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Allow the namespaces in which the tests hide the toolchain
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make ${{ matrix.targets }}
      - if: matrix.artifact
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.artifact }}
          path: dist/
          if-no-files-found: error

  # What a user does with a wheel, on a machine that has none of the build's packages.
  install:
    needs: make
    runs-on: ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, windows-2025]
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Install this commit's wheel, and not a released one
        run: |
          pip download --no-index --no-deps --only-binary :all: --find-links dist --dest chosen ds-jit
          pip install torch chosen/*.whl
      - run: ds-jit install-deepspeed
      - run: ds-jit enable
      - run: ds-jit check --deepspeed

  test-on-windows:
    needs: make
    runs-on: windows-2025
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: windows
          path: dist
      - name: Install what `make test-windows` installs under Wine
        run: |
          python -m pip install "pip>=25.1" # For --group.
          pip install "$(ls dist/*-cp312-win_amd64.whl)[headers]" --group test-windows
      - run: pytest

  # What a user does on Windows without a wheel.
  build-on-windows:
    runs-on: windows-2025
    strategy:
      fail-fast: false
      matrix:
        installer: [pip, uv pip]
    env:
      UV_SYSTEM_PYTHON: 1
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install uv
      - run: ${{ matrix.installer }} install torch git+${{ github.server_url }}/${{ github.repository }}@${{ github.event.pull_request.head.sha || github.sha }}
      - run: ds-jit check

  publish:
    if: github.ref_type == 'tag'
    needs: [install, test-on-windows, build-on-windows]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      contents: write # For the release.
      id-token: write # For PyPI's trusted publishing.
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Check that the tag is the version
        run: |
          test -f "dist/ds_jit-${GITHUB_REF_NAME#v}.tar.gz" ||
            { echo "::error::$GITHUB_REF_NAME is not the version in pyproject.toml"; exit 1; }
      - name: Make the release, unless an earlier attempt did
        run: gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
      - uses: pypa/gh-action-pypi-publish@release/v1
