"""What runs on Gradescope: its two scripts, and __main__.py, which marks one submission."""
