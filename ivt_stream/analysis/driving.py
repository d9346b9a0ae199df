"""Put a recording through the pipeline, as every command on files does."""

from ivt_stream.config import Settings
from ivt_stream.engine import Fragmentation
from ivt_stream.formats.read.reader import Recording, naming
from ivt_stream.pipeline import Pipeline


def pipeline_for(
    recording: Recording,
    settings: Settings,
    trace: bool = False,
    labels: bool = False,
    finals_only: bool = True,
) -> Pipeline:
    """Raises `UserError` with the reason if the recording's data cannot serve the settings."""
    setup = recording.setup_for(settings)
    if finals_only:
        # Early onsets never change the final events, and cost time.
        settings = settings.model_copy(update={"early_onsets": False})
    with naming(recording.place):
        return Pipeline(setup, settings, trace, labels, finals_only)


def without_areas(settings: Settings) -> Settings:
    """For a command that has no use for them, and so should not fail on their units."""
    return settings.model_copy(update={"aois": ()})


def advice(noise: Fragmentation, settings: Settings) -> str | None:
    return noise.advice if noise.suggests_adaptive and not settings.adaptive_threshold else None
