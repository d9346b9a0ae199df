"""Which broker and stream to use."""

from pydantic import Field

from ivt_stream.config.section import Section


class BrokerSettings(Section):
    """Broker"""

    stream: str = Field("main", description="the stream's name in topics")
    broker: str | None = Field(
        None, description="a broker's URL, such as mqtt://127.0.0.1:1883; without it, the embedded"
    )
    broker_port: int = Field(1883, ge=1, le=65535, description="the embedded broker's port")
