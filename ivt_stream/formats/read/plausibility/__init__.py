"""The one check of whether a recording's data contradicts how it is read.

Every dialect passes through it. A refusal names the cause and the flag that mends it. Each rule
needs a pattern that a participant cannot make by looking away or by being lost.
"""

from ivt_stream.formats.read.plausibility.positions import Positions
from ivt_stream.formats.read.plausibility.setting import Validity, check_screen, distance_fault
from ivt_stream.formats.read.plausibility.times import Times, check_first_times

__all__ = ["Positions", "Times", "Validity", "check_first_times", "check_screen", "distance_fault"]
