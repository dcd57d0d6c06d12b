"""The course's pictures. Each is a PNG with a description in words."""

from firstkernel.pictures.picture import Picture

__all__ = ["Picture"]
