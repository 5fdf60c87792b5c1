import sys

from artstream.cli import main

sys.exit(main())
