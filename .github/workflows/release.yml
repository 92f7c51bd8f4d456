# Builds the packages for every platform and keeps them as the artifact "dist". It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: mamba-org/setup-micromamba@v2
        if: runner.os == 'Linux'
      - run: pip install 'maturin>=1.9.4,<2'
      - run: scripts/build-native
      - name: Make a call through the wheel, and start the command
        run: |
          pip install --no-index target/native/dist/*.whl
          python -c 'from libbreaker import Breaker; assert Breaker("release").execute(lambda: 42) == 42'
          target/release/breaker --version
      - name: Build for musl, and use that
        if: runner.os == 'Linux'
        run: |
          scripts/build-native musl
          tests/install/musl target/native/dist
      - uses: actions/upload-artifact@v4
        with:
          name: native-${{ matrix.runner }}
          path: target/native

  packages:
    needs: native
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Check the tag against the version
        if: github.ref_type == 'tag'
        run: grep --quiet --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: make test
      - uses: actions/download-artifact@v4
        with:
          pattern: native-*
          merge-multiple: true
          path: target/native
      - run: scripts/assemble-release
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
