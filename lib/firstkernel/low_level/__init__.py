"""Support for chapters 7 and 8: Triton without PyTorch, annotated PTX, NVRTC and C++ programs."""
