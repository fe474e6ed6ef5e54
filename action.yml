name: OffloadKit
description: Fails if a wheel's GPU code would not run on the GPUs and driver that you support, and sums up its size.

inputs:
  wheels:
    description: The wheels to judge, as one pattern.
    default: dist/*.whl
  targets:
    description: The GPUs that each must run on, such as "T4,sm_90" or "gfx942".
    required: true
  driver:
    description: The oldest NVIDIA driver that each must run on, such as 535.
  accept:
    description: A list of known gaps, from `offloadkit check --write-gaps`.
  max-size:
    description: The most that a wheel may take, such as 100MiB.
  baseline:
    description: Earlier wheels, as one pattern. Each new wheel is compared with the one of its name and tags.
  fail-on:
    description: The changes since the baseline that fail the step, as for `offloadkit diff --fail-on`.
    default: lost
  package:
    description: The path or URL of OffloadKit's own wheel. Without one it is built here, which takes Rust and minutes.

runs:
  using: composite
  steps:
    - name: Install OffloadKit
      shell: bash
      env:
        PACKAGE: ${{ inputs.package || github.action_path }}
      run: |
        python3 -m venv "$RUNNER_TEMP/offloadkit"
        "$RUNNER_TEMP/offloadkit/bin/pip" install --quiet "$PACKAGE"
    - name: Judge the wheels
      shell: bash
      env:
        GATE_WHEELS: ${{ inputs.wheels }}
        GATE_TARGETS: ${{ inputs.targets }}
        GATE_DRIVER: ${{ inputs.driver }}
        GATE_ACCEPT: ${{ inputs.accept }}
        GATE_MAX_SIZE: ${{ inputs.max-size }}
        GATE_BASELINE: ${{ inputs.baseline }}
        GATE_FAIL_ON: ${{ inputs.fail-on }}
      run: PATH="$RUNNER_TEMP/offloadkit/bin:$PATH" "$GITHUB_ACTION_PATH/scripts/gate-wheels"
