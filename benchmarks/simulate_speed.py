"""The time and memory of `bcaller simulate` as the contig, panel and donors grow."""

from pathlib import Path
from tempfile import TemporaryDirectory

from harness import BCALLER, Cost, print_table, run, scratch


def simulate(folder: Path, *options: object) -> Cost:
    return run(BCALLER, "simulate", "-o", folder, "--contigs", 1, "--seed", 7, *options)


def main() -> None:
    with TemporaryDirectory(dir=scratch("simulate")) as name:
        folder = Path(name)
        simulate(folder, "--length", 1000)  # compiles
        rows = []
        for options in (
            "--length 2000000",
            "--length 20000000",
            "--length 2000000 --panel-size 3000",
            "--length 2000000 --samples 100 --depth 1",
            "--length 20000 --depth 3000",
            "--length 20000 --depth 5000 --umi duplex --spikes 50",
        ):
            cost = simulate(folder, *options.split())
            rows.append([f"`{options}`", cost.cpu, round(cost.megabytes)])
        print_table("One contig", ["options", "CPU seconds", "peak MB"], rows)


if __name__ == "__main__":
    main()
