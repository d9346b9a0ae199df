"""Offers ivt-stream as the eye tracker in Builder's experiment settings."""

from typing import Any

from psychopy.experiment import Param
from psychopy.experiment.components.settings.eyetracking import EyetrackerBackend

_HINTS = {
    "Broker": "The address that the service prints when it starts. Empty means this computer.",
    "Stream": "The name that the service was given with --stream. Empty means main.",
}


class IvtStreamBackend(EyetrackerBackend):  # type: ignore[misc]
    """Builder knows of it as soon as this module is imported."""

    label = "ivt-stream"
    key = "eyetracker.hw.ivt_stream.EyeTracker"
    # The tracker may have been calibrated before, from the monitor or with Tobii's own program.
    needsCalibration = False

    @classmethod
    def getParams(cls) -> tuple[dict[str, Any], list[str]]:
        params = {
            f"ivt{label}": Param(
                "", valType="str", inputType="single", categ="Eyetracking", label=label, hint=hint
            )
            for label, hint in _HINTS.items()
        }
        return params, list(params)

    @classmethod
    def writeDeviceCode(cls, inits: dict[str, Any], buff: Any) -> None:
        settings = (
            f"'name': 'tracker', 'broker': {inits['ivtBroker']}, 'stream': {inits['ivtStream']}"
        )
        buff.writeIndentedLines(f"ioConfig[{cls.key!r}] = {{{settings}}}\n")
