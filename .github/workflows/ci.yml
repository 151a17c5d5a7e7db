name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements.lock
      - name: Install system packages
        run: sudo "$(command -v python3)" -B packaging/system_packages.py --for-ci
      - name: Let bubblewrap create user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 25
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
          cache: pip
          cache-dependency-path: requirements.lock
      - run: make check
      # The other tests' own scripts count on GNU tools, bash 5 or Linux's keys.
      - name: Test what does not depend on Linux
        run: >-
          make test ARGS="tests/test_as_on_a_mac.py tests/base tests/conversation tests/logs
          tests/protocol tests/providers tests/storage tests/system1 tests/tools/files
          tests/shell/test_pty.py tests/tools/commands/test_bash.py tests/ui/markdown"
      - name: Build the app, and start it
        if: ${{ !cancelled() }}
        run: |
          make bundle
          app=dist/muxdesk.app/Contents/MacOS/muxdesk
          "$app" --version
          "$app" --typeset 10 <<< "\"\$x^2\$\"" | grep -c '<path'
