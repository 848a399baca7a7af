#!/usr/bin/env bash
# `make test-aarch64`: cross-compiles the package, and runs the kernels' tests on an aarch64 Python
# under qemu-user. Arguments go to pytest.
set -euo pipefail
out=$PWD/build/aarch64
arm_python=(qemu-aarch64 -L /usr/aarch64-linux-gnu "$out/python/bin/python")

if [[ ! -e $out/installed ]]; then
  micromamba create --quiet --yes --prefix "$out/python" --platform linux-aarch64 \
    --channel conda-forge python=3.11
  install=(python -m pip install --quiet --no-compile --upgrade --only-binary :all:
    --target "$out/python/lib/python3.11/site-packages" --python-version 3.11
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64)
  "${install[@]}" numpy ml_dtypes PyYAML safetensors threadpoolctl tqdm
  "${install[@]}" pybind11 pytest hypothesis sympy typing_extensions
  # A version whose aarch64 wheel is the small CPU build. pip would pick its dependencies for x86.
  "${install[@]}" --no-deps torch==2.9.1
  touch "$out/installed"
fi

# setup.py is emulated too, so it sees an aarch64 machine. The compiler that it starts is not.
CXX=aarch64-linux-gnu-g++ "${arm_python[@]}" setup.py --quiet build --build-lib "$out/lib"
slow="large_layers or long_sequence or many_ or wide_layer"
# That PyTorch's float32 draws differ from those that we match, so draws.py stands in for it.
no_oracle="test_random.py and float32 and (uniform or normal)"
OMP_NUM_THREADS=1 "${arm_python[@]}" -m pytest -o "pythonpath='$out/lib' . tests" \
  -p tests.package.few_examples -k "not ($slow) and not ($no_oracle)" \
  tests/package/neon.py tests/package/draws.py tests/native "$@"
