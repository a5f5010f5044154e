"""Write a report's files: all of them, or none."""

import json
from collections.abc import Sequence
from pathlib import Path

from bcaller.formats.io.output import remove_outdated, staged_together
from bcaller.report.schema import Figures


def write_report(
    figures: Figures, prefix: Path, inputs: Sequence[object] = (), json_only: bool = False
) -> None:
    """PREFIX.json and, unless `json_only`, PREFIX.html and the folder PREFIX.multiqc."""
    with staged_together(prefix, inputs) as output:
        output(".json").write_text(figures.text())
        if json_only:
            return
        from bcaller.report.multiqc import sections
        from bcaller.report.page import page  # matplotlib takes half a second to import

        output(".html").write_text(page(figures), "utf-8", "replace")
        for name, content in sections(figures).items():
            suffix = f".multiqc/{name}_mqc.json"
            if content:
                output(suffix).write_text(json.dumps(content) + "\n")
            else:  # MultiQC would show an earlier run's section beside this one's
                remove_outdated(Path(f"{prefix}{suffix}"))
