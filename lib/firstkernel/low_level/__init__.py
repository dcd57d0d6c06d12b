"""What chapters 7 and 8 need: Triton without PyTorch, marked PTX, NVRTC and the C++ programs."""
