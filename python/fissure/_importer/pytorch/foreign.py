"""Records under another interpreter: `foreign.py`, with a request and an answer in JSON.

It is run as a file, since Fissure need not be installed there.
"""

import json
import runpy
import sys
from pathlib import Path


def main(answer: str) -> None:
    del sys.path[0]
    start = runpy.run_path(str(Path(__file__).absolute().parents[2] / "targets" / "_start.py"))
    start["provide_package"](foreign=True)
    from fissure._importer.pytorch import session
    from fissure.errors import UserError

    script, location, passages = json.load(sys.stdin)
    try:
        reply: object = [
            case.decode() for case in session.record(Path(script), Path(location), passages)
        ]
    except UserError as error:
        reply = str(error)
    Path(answer).write_text(json.dumps(reply))


if __name__ == "__main__":
    main(*sys.argv[1:])
