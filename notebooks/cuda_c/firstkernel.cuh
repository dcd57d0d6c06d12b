// What Python and the course's library did for you: error checks, a comparison and a timer.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>

// Stop the program, naming the line, if a CUDA call returns an error code.
#define CUDA_CHECK(call) stop_on_error((call), __FILE__, __LINE__)
inline void stop_on_error(cudaError_t status, const char *file, int line) {
    if (status != cudaSuccess) {
        fprintf(stderr, "%s:%d: CUDA error: %s\n", file, line, cudaGetErrorString(status));
        exit(EXIT_FAILURE);
    }
}

// Stop the program if malloc found no memory, which it reports with a null pointer.
#define MALLOC_CHECK(pointer) stop_on_null((pointer), #pointer, __FILE__, __LINE__)
inline void stop_on_null(const void *pointer, const char *name, const char *file, int line) {
    if (pointer == nullptr) {
        fprintf(stderr, "%s:%d: no host memory for %s\n", file, line, name);
        exit(EXIT_FAILURE);
    }
}

// Compare every element of two host arrays. NaN never passes, and equal infinities do.
// With no atol, the tolerance is 1e-5, or a thousandth of the largest value if all are tiny.
[[nodiscard]] inline bool check_close(const float *actual, const float *expected, int n,
                                      const char *name, float atol = -1) {
    if (atol < 0) {
        float largest = 0;
        for (int i = 0; i < n; i++) {
            if (isfinite(expected[i])) largest = fmaxf(largest, fabsf(expected[i]));
        }
        atol = largest > 0 && largest < 1e-3f ? largest / 1000 : 1e-5f;
    }
    int mismatches = 0;
    int first = 0;
    for (int i = 0; i < n; i++) {
        // Ask "is it close?", not "is it far?": every comparison with NaN is false.
        bool close = actual[i] == expected[i] || fabsf(actual[i] - expected[i]) <= atol;
        if (!close) {
            if (mismatches == 0) first = i;
            mismatches++;
        }
    }
    if (mismatches > 0) {
        fprintf(stderr, "FAILED %s: %d of %d elements are off by more than %g\n", name,
                mismatches, n, atol);
        fprintf(stderr, "first at index %d: got %.9g, expected %.9g\n", first, actual[first],
                expected[first]);
        return false;
    }
    printf("OK %s\n", name);
    return true;
}

// Time the device's work between start() and stop(), on the device's own clock.
class GpuTimer {
  public:
    GpuTimer() {
        CUDA_CHECK(cudaEventCreate(&started));
        CUDA_CHECK(cudaEventCreate(&stopped));
    }
    ~GpuTimer() {
        cudaEventDestroy(started);
        cudaEventDestroy(stopped);
    }
    GpuTimer(const GpuTimer &) = delete;  // a copy would destroy the same events again
    GpuTimer &operator=(const GpuTimer &) = delete;

    void start() { CUDA_CHECK(cudaEventRecord(started)); }

    // Wait for the device, and return the microseconds since start().
    float stop() {
        float milliseconds = 0;
        CUDA_CHECK(cudaEventRecord(stopped));
        CUDA_CHECK(cudaEventSynchronize(stopped));
        CUDA_CHECK(cudaEventElapsedTime(&milliseconds, started, stopped));
        return milliseconds * 1000;
    }

  private:
    cudaEvent_t started, stopped;
};
