"""The detector's defaults; see `rspca.kernels.detect.tuning`."""

from rspca.kernels.detect.tuning import GATE, LONE_THRESHOLD, THRESHOLD

__all__ = ["GATE", "LONE_THRESHOLD", "THRESHOLD"]
