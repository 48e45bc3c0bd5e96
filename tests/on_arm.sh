#!/usr/bin/env bash
# Runs pytest with these arguments on an emulated Arm processor. It needs micromamba and qemu-user.
set -euo pipefail
cd "$(dirname "$0")/.."
arm=${ARM_ENV:-$PWD/.venv/arm}

if [ ! -f "$arm/ready" ]; then
  micromamba create -q -y --platform linux-aarch64 -p "$arm/env" -c conda-forge python=3.11 sysroot_linux-aarch64 libstdcxx
  "${PYTHON:-python3}" -m pip install -q --target "$arm/site" --only-binary :all: --python-version 3.11 \
    --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 \
    numba numpy scipy joblib threadpoolctl narwhals pytest pytest-timeout
  touch "$arm/ready"
fi

PYTHONPATH="$arm/site:src" NUMBA_CACHE_DIR="$arm/cache" \
  qemu-aarch64 -cpu neoverse-n1 -L "$arm/env/aarch64-conda-linux-gnu/sysroot" "$arm/env/bin/python3.11" \
  -m pytest -q --timeout 3600 "$@"
