name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        qt: [pyqt6]
        include:
          - os: ubuntu-latest
            qt: pyside6
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    env:
      OMP_NUM_THREADS: 1
      NUMBA_NUM_THREADS: 1
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
      - uses: pyvista/setup-headless-display-action@v4
        with:
          qt: true
      - run: python -m pip install ".[test]" "napari[${{ matrix.qt }}]"
      - run: python -m pytest -n 2
