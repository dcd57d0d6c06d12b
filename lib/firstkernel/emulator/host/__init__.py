"""The host's side of the emulator: memory, device arrays, streams and launching."""
