// Chapter 4's vector add, in CUDA C++. Exits with status 1 if any element is wrong.
#include "firstkernel.cuh"

// The kernel
__global__ void vector_add(float *out, const float *a, const float *b, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        out[i] = a[i] + b[i];
    }
}

int main() {
    // Make the host arrays
    int n = 1000000;
    size_t bytes = n * sizeof(float);
    float *a = (float *)malloc(bytes);
    float *b = (float *)malloc(bytes);
    float *out = (float *)malloc(bytes);
    float *expected = (float *)malloc(bytes);
    MALLOC_CHECK(a);
    MALLOC_CHECK(b);
    MALLOC_CHECK(out);
    MALLOC_CHECK(expected);

    // Fill the inputs, and compute the reference
    for (int i = 0; i < n; i++) {
        a[i] = i;
        b[i] = 2 * i;
        expected[i] = a[i] + b[i];
    }

    // Allocate on the device
    float *d_a, *d_b, *d_out;
    CUDA_CHECK(cudaMalloc(&d_a, bytes));
    CUDA_CHECK(cudaMalloc(&d_b, bytes));
    CUDA_CHECK(cudaMalloc(&d_out, bytes));

    // Copy in
    CUDA_CHECK(cudaMemcpy(d_a, a, bytes, cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemcpy(d_b, b, bytes, cudaMemcpyHostToDevice));

    // Launch
    int threads = 256;
    int blocks = (n + threads - 1) / threads;
    vector_add<<<blocks, threads>>>(d_out, d_a, d_b, n);
    CUDA_CHECK(cudaGetLastError());
    CUDA_CHECK(cudaDeviceSynchronize());

    // Copy out
    CUDA_CHECK(cudaMemcpy(out, d_out, bytes, cudaMemcpyDeviceToHost));

    // Verify
    bool ok = check_close(out, expected, n, "vector_add");

    // Time it, but only if it is right
    if (ok) {
        int repeats = 1000;
        GpuTimer timer;
        timer.start();
        for (int repeat = 0; repeat < repeats; repeat++) {
            vector_add<<<blocks, threads>>>(d_out, d_a, d_b, n);
            CUDA_CHECK(cudaGetLastError());
        }
        printf("%.1f microseconds a launch\n", timer.stop() / repeats);
    }

    // Free
    CUDA_CHECK(cudaFree(d_a));
    CUDA_CHECK(cudaFree(d_b));
    CUDA_CHECK(cudaFree(d_out));
    free(a);
    free(b);
    free(out);
    free(expected);

    // Report
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
