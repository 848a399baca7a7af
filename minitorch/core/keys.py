"""Dispatch keys. A tensor's key is a set of these bits; a call's is the union over its tensors."""

FLOAT32 = 1
FLOAT64 = 2
HALF = 4  # float16 or bfloat16
INTEGRAL = 8  # an integer or bool
OPAQUE = 16
SPARSE = 32
CUDA = 64
META = 128
COMPLEX = 256  # a Python complex sets it too
UNSIGNED = 512  # beside INTEGRAL: uint16, uint32 or uint64
CSR = 1024  # beside SPARSE
CSC = 2048  # beside SPARSE

COMPRESSED = CSR | CSC
LAYOUTS = OPAQUE | SPARSE
DEVICES = CUDA | META
NUMPY_ONLY = COMPLEX | UNSIGNED  # the dtypes that no native kernel knows
