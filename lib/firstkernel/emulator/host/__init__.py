"""The host-side API of the emulator: allocation, device arrays, copies, streams and launches."""
