"""`polypdesk train` from start to end, on about 200 frames: cold, then with cached features.

Run as `python -m benchmarks.training [DATA]`. Without DATA, as for benchmarks.accuracy, the frames
are generated.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.model import jpeg
from polypdesk.core.network.examples import CLASSES
from polypdesk.core.network.recipe import WEIGHTS
from polypdesk.core.network.weights import find_weights
from polypdesk.core.settings import Settings
from tests.harness.server import polypdesk


def main(data: Path | None) -> None:
    find_weights(WEIGHTS["crp-vit"], None)  # the download is not timed
    with tempfile.TemporaryDirectory() as scratch:
        settings, sheet = Settings(home=Path(scratch, "home")), Path(scratch, "histology.csv")

        def run(*arguments: object) -> str:
            done = polypdesk(settings, *arguments, "--study", "Benchmark")
            if done.returncode:
                sys.exit(done.stderr)
            return str(done.stdout)

        if data:
            run("import", "frames", data / "uah/stills", "--manifest", data / "uah/stills.csv")
            run("import", "histology", data / "uah/histology.csv")
            folder = data / "normal"
            labels = {path.stem: "normal" for path in folder.iterdir()}
        else:
            (folder := Path(scratch, "frames")).mkdir()
            labels = {f"case{number}": CLASSES[number % len(CLASSES)] for number in range(200)}
            for number, name in enumerate(labels):
                (folder / f"{name}.jpg").write_bytes(jpeg(number))
        run("import", "frames", folder)
        sheet.write_text("\n".join(map(",".join, [("case", "histology"), *labels.items()])))
        run("import", "histology", sheet)
        for name, target in (("cold", 120), ("cached", 30)):
            start = time.perf_counter()
            cases = json.loads(run("train", "--json"))["cases"]
            seconds = time.perf_counter() - start
            print(
                f"polypdesk train, {name}: {seconds:.1f} s (target {target} s); "
                f"{cases['accuracy']:.1%} of {cases['n']} cases right"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
