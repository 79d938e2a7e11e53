# A GitHub workflow that gates attention.py in four shards. Copy it to .github/workflows/.
# It expects a checkout of attnconform, such as a submodule, in third_party/attnconform.
name: attention
on: [push, pull_request]
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/setup-go@v5
        with:
          go-version-file: third_party/attnconform/go.mod
          cache-dependency-path: third_party/attnconform/go.sum
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: go -C third_party/attnconform install ./cmd/conform
      - run: pip install numpy ml_dtypes
      - run: >-
          conform run attention.py:attention --dtype f32,bf16
          --shard ${{ matrix.shard }}/4 --json shard-${{ matrix.shard }}.json
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: |
            shard-*.json
            conform-failures

  report:
    needs: check
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/setup-go@v5
        with:
          go-version-file: third_party/attnconform/go.mod
          cache-dependency-path: third_party/attnconform/go.sum
      - run: go -C third_party/attnconform install ./cmd/conform
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      - run: conform merge shard-*.json --html attention.html --junit attention.xml
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: attention.*ml
