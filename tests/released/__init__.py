"""What the first release offers, and what its users have stored. Every later release must pass these tests.

`python_api.json` and `stored/` are records of that release. Add to them, and never change what they hold.
"""

from pathlib import Path

STORED = Path(__file__).with_name("stored")
