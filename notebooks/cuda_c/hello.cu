// Chapter 1's greeting, in CUDA C++.
#include "firstkernel.cuh"

// The kernel
__global__ void hello() {
    printf("Hello from block %d thread %d\n",
           blockIdx.x, threadIdx.x);
}

// The host program
int main() {
    hello<<<2, 4>>>();
    CUDA_CHECK(cudaGetLastError());
    CUDA_CHECK(cudaDeviceSynchronize());
    return EXIT_SUCCESS;
}
