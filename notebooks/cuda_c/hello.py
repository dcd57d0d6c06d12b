"""The Python twin of hello.cu."""

from firstkernel import cuda, cuda_check


# The kernel
@cuda.jit
def hello():
    print("Hello from block", cuda.blockIdx.x, "thread", cuda.threadIdx.x)


# The host program
with cuda_check():
    hello[2, 4]()
