"""`fetch`: put the newest revision of every model on disk, those that load on demand too."""

from contextlib import closing

from engines import Quartet, Settings, Unavailable
from engines.internal import ROLES


def fetch(settings: Settings) -> None:
    complete = True
    with closing(Quartet(settings)) as quartet:
        for model in quartet.pool.models + ([quartet.pool.reader] if settings.ocr else []):
            if missing := ROLES[model.spec.role].missing:
                print(f"Leaving out {model.name}. {missing}")
                continue
            print(f"Fetching {model.name}", flush=True)
            model.fetch()
            try:
                model.wait()
            except Unavailable as error:
                if not ROLES[model.spec.role].optional:
                    raise
                print(f"{error} Quartet will run without a {model.spec.role} model.")
                complete = False
    print(f"The {'models' if complete else 'other models'} are on disk, and will start with no network.")
