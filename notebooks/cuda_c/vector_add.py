"""The Python twin of vector_add.cu."""

import numpy as np

from firstkernel import benchmark, ceil_div, check_close, cuda, cuda_check


# The kernel
@cuda.jit
def vector_add(out, a, b, n):
    i = cuda.grid(1)
    if i < n:
        out[i] = a[i] + b[i]


# Make the host arrays
n = 1_000_000
a = np.empty(n, np.float32)
b = np.empty(n, np.float32)
out = np.empty(n, np.float32)
expected = np.empty(n, np.float32)

# Fill the inputs, and compute the reference
a[:] = np.arange(n)
b[:] = 2 * np.arange(n)
expected[:] = a + b

# Allocate on the device
d_a = cuda.device_array(n, np.float32)
d_b = cuda.device_array(n, np.float32)
d_out = cuda.device_array(n, np.float32)

# Copy in
d_a.copy_to_device(a)
d_b.copy_to_device(b)

# Launch
threads = 256
blocks = ceil_div(n, threads)
with cuda_check():
    vector_add[blocks, threads](d_out, d_a, d_b, n)

# Copy out
d_out.copy_to_host(out)

# Verify
check_close(out, expected, name="vector_add")

# Time it
launch = vector_add[blocks, threads]
print(benchmark(launch, d_out, d_a, d_b, n))

# Free
del d_a, d_b, d_out
del a, b, out, expected

# Report
# An uncaught exception has done that already.
