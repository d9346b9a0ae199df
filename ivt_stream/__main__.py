import sys

from ivt_stream.cli.main import main

sys.exit(main())
