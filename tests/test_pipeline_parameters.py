"""The pipeline takes the values that the tools take, and refuses the others before any work."""

import importlib
import json

import click
import pytest
from nextflow_runs import ROOT, nextflow, only_checked, pipeline, processes, succeeded, write_sheet

SCHEMA = json.loads((ROOT / "nextflow_schema.json").read_text())
PARAMETERS = {
    name: about for group in SCHEMA["$defs"].values() for name, about in group["properties"].items()
}
# Each parameter with a range or choices: the command that gets it, and its name there.
OPTIONS = {
    **{name: ("call", name) for name in ("model", "ploidy", "min_probability", "callable_depth")},
    **{name: ("call", name) for name in ("threads", "merge_nearby")},
    "window": ("prior", "window"),
    "min_mapping_quality": ("profile", "min_mapping_quality"),
    "default_base_quality": ("profile", "default_base_quality"),
    "umi_strategy": ("consensus call", "strategy"),
    "consensus_min_reads": ("consensus call", "min_reads"),
    "consensus_min_quality": ("consensus call", "min_quality"),
    "context_preset": ("context train", "preset"),
    "context_variants": ("context train", "variants"),
    "context_filter": ("context predict", "filter_at"),
    "tumor_fraction": ("tumor classify", "fraction"),
    "integration_lb": ("genes", "integration_lb"),
    "integration_ub": ("genes", "integration_ub"),
}
NUMBERS = [
    "-1",
    "0",
    "1",
    "2",
    "3",
    "5",
    "20",
    "21",
    "1000",
    "1001",
    "93",
    "94",
    "255",
    "256",
    "2147483647",
    "many",
]
NUMBERS += ["0.5", ".5", "1.", "1.5", "1e-4", "1.0E-4"]
LISTS = ["1,1,0", "3, 2", "2 1 1", "0,0", "1,2", "3,1,2", "1,1,1,1"]
# What each needs beside it, so that only its value can be at fault.
CONTEXT = {
    "callable_depth": {"callable": True},
    "tumor_fraction": {"tumor_read_model": "reads.json"},
    **{name: {"context": True} for name in OPTIONS if name.startswith("context")},
}
BASE = {"simulate": True, "gene_response": "r", "gene_features": "f", "gene_model": "normal"}
ASKING = """
include { readSettings } from '%s/modules/support/parameters.nf'
workflow {
    params.cases.each { given ->
        try {
            readSettings(params.defaults + given, [])
            println('verdict: taken')
        }
        catch (Exception refusal) {
            println("verdict: ${(refusal.cause ?: refusal).message}")
        }
    }
}
"""


def tool_takes(name, value):
    words, option = OPTIONS[name]
    tool, *subcommand = words.split()
    command = importlib.import_module(f"bcaller.cli.{tool}").command
    command = command.commands[subcommand[0]] if subcommand else command
    [kind] = [each.type for each in command.params if each.name == option]
    try:
        taken = kind.convert(value, None, None)
    except click.BadParameter:
        return False
    return option != "min_reads" or taken[0] > 0  # which the command checks itself


def test_the_pipeline_and_the_tools_agree_on_every_value(tmp_path):
    limited = {name for name, about in PARAMETERS.items() if {"enum", "minimum"} & set(about)}
    assert limited - set(OPTIONS) == {"max_cpus"}
    cases = []
    for name in OPTIONS:
        choices = [str(each) for each in PARAMETERS[name].get("enum", [])]
        for value in (*NUMBERS, *LISTS, "paired", *choices, *map(str.upper, choices)):
            cases.append((CONTEXT.get(name, {}) | {name: value}, tool_takes(name, value)))

    defaults = {name: about.get("default") for name, about in PARAMETERS.items()} | BASE
    asked = {"defaults": defaults, "cases": [given for given, _ in cases]}
    (tmp_path / "cases.json").write_text(json.dumps(asked))
    (tmp_path / "asking.nf").write_text(ASKING % ROOT)
    (tmp_path / "nextflow_schema.json").write_text(json.dumps(SCHEMA))
    run = succeeded(nextflow(tmp_path, "run", "asking.nf", "-params-file", "cases.json"))
    verdicts = [line[9:] for line in run.output.splitlines() if line.startswith("verdict: ")]
    assert [
        (given, verdict)
        for (given, taken), verdict in zip(cases, verdicts, strict=True)
        if not verdict.startswith("taken" if taken else "--")
    ] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--model beta --joint", "--model beta and several samples: exclude each other"),
        pytest.param("--normals a", "genotype and --normals: exclude", marks=pytest.mark.thorough),
        pytest.param("--ploidy 50 --gvcf", "use --ploidy 12 or less", marks=pytest.mark.thorough),
    ],
)
def test_the_tool_refuses_what_its_model_does_not_take_before_any_work(tmp_path, words, message):
    for name in ("a.bam", "ref.fa"):
        (tmp_path / name).touch()
    write_sheet(tmp_path / "s.csv", ("a", "a.bam"), columns=("sample", "reads"))
    run = pipeline(tmp_path, "--input", "s.csv", "--fasta", "ref.fa", *words.split())
    assert only_checked(run), run.output
    assert message in run.output


def test_low_frequency_takes_a_ploidy_and_each_usual_index_is_found(tmp_path):
    indexes = {
        **{"a.bam": "a.bam.bai", "b.bam": "b.bai", "c.bam": "c.bam.csi", "d.bam": "d.csi"},
        **{"e.cram": "e.cram.crai", "f.cram": "f.crai", "g.cram": "g.cram.bai"},
        "b.cram": "b.bai",  # which is b.bam's
    }
    for name in (*indexes, *indexes.values(), "ref.fa", "ref.fa.fai", "haploid.bed"):
        (tmp_path / name).touch()
    rows = [(name, name, "male", "duplex" * (name == "a.bam")) for name in indexes]
    write_sheet(tmp_path / "s.csv", *rows, columns=("sample", "reads", "sex", "umi"))
    command = ["--input", "s.csv", "--fasta", "ref.fa", "--model", "Low-Frequency", "--ploidy", 1]
    command += ["--haploid_regions", "haploid.bed", "--consensus_min_reads", "1,1,0"]
    command += ["--min_probability", "0.0001"]
    run = succeeded(pipeline(tmp_path, *command, "-stub-run"))
    assert [task for task in run.tasks if "INDEX" in task] == ["INDEX_READS (b.cram)"]
    assert processes(run)["CALL"] == len(indexes)
