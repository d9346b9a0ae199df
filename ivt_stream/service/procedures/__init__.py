"""Validations, drift checks and calibrations, which a client leads step by step."""

from ivt_stream.service.procedures.procedures import MAX_REQUEST_BYTES, REQUESTS, Procedures

__all__ = ["MAX_REQUEST_BYTES", "REQUESTS", "Procedures"]
