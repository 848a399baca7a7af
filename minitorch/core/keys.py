"""Dispatch keys. A tensor's key is a set of these bits; a call's is the union over its tensors."""

FLOAT32 = 1
FLOAT64 = 2
HALF = 4  # float16 or bfloat16
INTEGRAL = 8  # an integer or bool
OPAQUE = 16
SPARSE = 32
CUDA = 64
META = 128

LAYOUTS = OPAQUE | SPARSE
DEVICES = CUDA | META
