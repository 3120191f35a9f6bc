name: Windows and macOS

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.100 --profile minimal --component clippy && rustup default 1.100
      - run: cargo clippy --locked -- -D warnings
      - run: cargo test --locked --workspace --lib
      - run: packaging/build
      - name: A subcommand prints, and workers start
        run: target/release/runlens compare tests/planted/perf/base tests/planted/perf/lock | grep 'lock contention'
      - uses: actions/upload-artifact@v4
        with:
          name: runlens-${{ matrix.os }}
          path: target/packages
