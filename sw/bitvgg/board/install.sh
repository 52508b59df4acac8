#!/bin/sh
# Installs bitvgg on the board, offline. The image's NumPy, Pillow, OpenCV and pynq stay as they are.
set -eu
cd "$(dirname "$0")"
if ! python3 -c "import pynq" 2>/dev/null; then
    echo "This python3 has no pynq. On the board, run this in a root login shell (sudo -i)." >&2
    exit 2
fi
python3 -m pip install --no-index --no-deps --force-reinstall --disable-pip-version-check ./bitvgg-*.whl
echo "Next: bitvgg validate model.bvgg vectors.bvec --backend pynq"
