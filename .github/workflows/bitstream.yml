name: bitstream

on:
  push:
    branches: [main]
    paths: ["rtl/**", "sim/bitvgg_flow/**", "sw/bitvgg_target/**", constraints.txt, .github/workflows/bitstream.yml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  bitstream:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make bitstream BOARD=ulx3s-85f CONFIG=tiny
      - run: make sim BACKEND=soc-sim CONFIG=tiny
      - run: make netlist
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: ulx3s-85f
          path: build/overlay
