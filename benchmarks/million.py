"""Every page and command once more, at a million reads."""

from collections.abc import Iterator

from benchmarks.figures import Figure, Options
from benchmarks.sizes import at_size


def measure(options: Options) -> Iterator[Figure]:
    return at_size("sqlite", options.scaled(250_000))
