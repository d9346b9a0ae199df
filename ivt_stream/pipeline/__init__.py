"""From items to numbered events, without I/O or a clock."""

from ivt_stream.pipeline.pipeline import Pipeline

__all__ = ["Pipeline"]
