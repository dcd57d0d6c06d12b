# In this folder: conda env create -f environment.yml
name: firstkernel
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  # numba-cuda comes from pip, and the rest with it, at the versions that run.py installs.
  # CUDA 12 runs under drivers for CUDA 12 and 13 alike. macOS gets the emulator alone.
  - pip:
      - --constraint constraints.txt
      - --constraint constraints-cu12.txt
      - --editable .[lab,cu12]
