"""The Python twin of hello.cu."""

from firstkernel import cuda, cuda_check


# The kernel
@cuda.jit
def hello():
    block, thread = cuda.blockIdx.x, cuda.threadIdx.x
    print("Hello from block", block, "thread", thread)


# The host program
with cuda_check():
    hello[2, 4]()
