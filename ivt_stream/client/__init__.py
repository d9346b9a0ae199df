"""Use a stream from Python. Importing this loads none of NumPy, Numba and Polars."""

from ivt_stream.client.blocking import BlockingClient
from ivt_stream.client.client import Client
from ivt_stream.client.pending import Pending, StreamDown
from ivt_stream.client.trials import Trial
from ivt_stream.errors import UserError
from ivt_stream.mqtt.topics import ALL_STREAMS

__all__ = ["ALL_STREAMS", "BlockingClient", "Client", "Pending", "StreamDown", "Trial", "UserError"]
