"""Diagrams that explain a concept, as opposed to showing a launch or a measurement."""
