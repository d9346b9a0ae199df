"""Runs a script, and lets ioHub take longer to start than its 30 s, as it may on a busy machine."""

import runpy
import sys

from psychopy.iohub.client import ioHubConnection

connect = ioHubConnection.__init__
ioHubConnection.__init__ = lambda hub, config: connect(hub, config | {"start_process_timeout": 200})
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
