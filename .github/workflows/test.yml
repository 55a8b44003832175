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
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - uses: pyvista/setup-headless-display-action@v4
        with:
          qt: true
      - run: python -m pip install -c constraints.txt ".[test]" "napari[${{ matrix.qt }}]"
      - run: python -m pytest -n 2
