name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-infra, image image-learn]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - if: matrix.target == 'test-infra'
        uses: mamba-org/setup-micromamba@v2
      - if: matrix.target == 'test-infra'
        name: make test-infra
        # The keyring lets Ubuntu make a Debian base image.
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq debian-archive-keyring
          sudo env "PATH=$PATH" "JAVA_HOME=$JAVA_HOME" make test-infra
      - if: matrix.target != 'test-infra'
        run: make ${{ matrix.target }} ENGINE=docker
