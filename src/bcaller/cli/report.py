from pathlib import Path
from typing import Any

import click

from bcaller.cli import options


@click.command()
@options.output("Prefix of PREFIX.html, PREFIX.json and the folder PREFIX.multiqc.")
@options.optional_fasta("Needed with --prior.")
@click.option("--prior", type=options.FILE_OR_URL, help="Show this prior's window rates.")
@click.option("--sample", help="Whose the files are that name no sample.  [default: the only one]")
@click.option("--joint", is_flag=True, help="List these calls and scores apart, as a cohort's.")
@click.option("--json-only", is_flag=True, help="Write only PREFIX.json, for a later report.")
@click.argument("files", type=click.Path(exists=True, path_type=Path), nargs=-1, required=True)
def command(
    files: tuple[Path, ...],
    output: Path,
    fasta: Path | None,
    prior: Any,
    sample: str | None,
    joint: bool,
    json_only: bool,
) -> None:
    """Show a run on one HTML page, and write its figures as JSON and for MultiQC.

    FILES are any of these, for any number of samples:

    \b
      call       the VCF
      count      each shard's Parquet, for depth and the reads dropped
      profile    the JSON, for depth
      evaluate   the folder
      consensus  the --metrics
      context    the --report, .attribution.tsv and .contexts.tsv
      tumor      .classes.tsv, and the table of predict-spectra
      report     the JSON of earlier reports, to join them
    """
    if prior and not fasta:
        raise click.UsageError("--prior needs the reference; give it with -f")

    from bcaller.report.inputs import read_figures
    from bcaller.report.run import write_report

    figures = read_figures(files, sample, joint)
    if prior and fasta:
        from bcaller.report.rates import summarize_prior

        figures.add(None, "prior", summarize_prior(prior, fasta), prior)
    prefix = output.with_suffix("") if output.suffix.lower() in (".html", ".json") else output
    summaries = [path / "summary.json" for path in files if path.is_dir()]
    write_report(figures, prefix, [*files, *summaries, fasta, prior], json_only)
