"""`doctor`: print the report on the installation, and exit with 1 if it has problems."""

import sys

from engines import Settings
from engines.internal import examine


def doctor(settings: Settings) -> None:
    findings = list(examine(settings))
    for finding in findings:
        print(f"{finding.subject:18}{finding.value}")
    if problems := [f"{finding.subject}: {finding.problem}" for finding in findings if finding.problem]:
        sys.exit("\n".join(["", *problems]))
    print("\nNo problems found.")
