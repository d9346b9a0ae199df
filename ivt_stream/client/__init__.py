"""Subscribe to a stream from Python. Importing this loads neither Numba nor NumPy."""

from ivt_stream.client.blocking import BlockingClient
from ivt_stream.client.client import Client
from ivt_stream.errors import UserError
from ivt_stream.mqtt.topics import ALL_STREAMS

__all__ = ["ALL_STREAMS", "BlockingClient", "Client", "UserError"]
