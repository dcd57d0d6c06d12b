// A mistake on purpose: this program times two block sizes and checks neither launch.
#include "firstkernel.cuh"

__global__ void add_one(float *a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        a[i] += 1.0f;
    }
}

// Time one launch
float microseconds_with(int threads, float *d_a, int n) {
    GpuTimer timer;
    int blocks = (n + threads - 1) / threads;
    timer.start();
    add_one<<<blocks, threads>>>(d_a, n);
    return timer.stop();
}

int main() {
    int n = 100000000;
    float *d_a;
    CUDA_CHECK(cudaMalloc(&d_a, n * sizeof(float)));
    CUDA_CHECK(cudaMemset(d_a, 0, n * sizeof(float)));

    // Warm up
    microseconds_with(256, d_a, n);
    microseconds_with(2048, d_a, n);

    // Compare two block sizes
    printf(" 256 threads a block: %.0f microseconds\n", microseconds_with(256, d_a, n));
    printf("2048 threads a block: %.0f microseconds\n", microseconds_with(2048, d_a, n));

    CUDA_CHECK(cudaFree(d_a));
    return EXIT_SUCCESS;
}
