name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    # The reference tools are Debian's packages, and some tests need root.
    container: rust:1.95-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Add what the image lacks
        run: |
          apt-get -qq update
          apt-get -qq install python3-pip python3-venv
          rustup component add clippy rustfmt rust-src
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  action:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: rustup default 1.95
      - run: python3 -m zipfile --create sample-1-py3-none-any.whl capi-tests/fixtures/sample.hipfb
      - uses: ./
        with:
          wheels: sample-*.whl
          targets: gfx90a,gfx1100
