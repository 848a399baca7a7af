#!/usr/bin/env bash
# `make sanitize`: the runtime under TSan, then the core and the kernels under ASan and UBSan.
# With Clang, whose ASan also checks masked vector loads and stores. Arguments go to pytest.
set -euo pipefail
out=$PWD/build/sanitize
mkdir -p "$out"

clang++ -std=c++20 -O1 -gline-tables-only -Wall -fsanitize=thread -Inative \
  tests/sanitize/runtime_stress.cpp native/runtime/*.cpp -o "$out/runtime_stress"
TSAN_OPTIONS=halt_on_error=1 "$out/runtime_stress"

# vptr and function would need the type information of Python and of the other modules.
flags="-fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all"
MINITORCH_BUILD_DIR=build/sanitize CXX=clang++ \
  CXXFLAGS="$flags -shared-libasan -gline-tables-only -DMT_SANITIZE" \
  python setup.py --quiet build --build-lib "$out/lib"

# Python has no ASan of its own, and ASan must find the C++ library when it starts.
runtime=$(clang++ -print-file-name="libclang_rt.asan-$(uname -m).so")
preload="$runtime $(clang++ -print-file-name=libstdc++.so)"
# Python leaks by design. Red zones span several blocked pixels, and new memory holds NaNs.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=8
ASAN_OPTIONS+=:redzone=256:malloc_fill_byte=255:max_malloc_fill_size=100000000
export UBSAN_OPTIONS=print_stacktrace=1
# --capture=sys leaves the sanitizers' own stderr alone, or a report would die with the process.
LD_PRELOAD=$preload pytest --capture=sys -o "pythonpath='$out/lib' . tests" \
  tests/core tests/native tests/table/test_formulas.py tests/table/test_requests.py "$@"
