"""A small reference, and a workbench that builds priors on it."""

import h5py
import numpy as np
from small_files import random_bases, vcf_text, write_fasta, write_vcf

from bcaller.cli.main import main
from bcaller.formats.genome.alleles import spell, vcf_positions
from bcaller.formats.genome.regions import Span
from bcaller.formats.vcf import reader as vcf_input
from bcaller.prior import build, sorter, survey, table, writer
from bcaller.prior.schema import Prior

# In chr1, bases 11-18 are a repeat; base 21 is unknown.
CONTIGS = {
    "chr1": "ACGTACGTAGCACACACAGTN" + random_bases(979, 1),
    "chr2": random_bases(700, 2, "AACT"),
    "bare": random_bases(50, 3),
    "HLA-A*01:01": random_bases(300, 4).lower(),
}
LENGTHS = {name: len(bases) for name, bases in CONTIGS.items()}


class Workbench:
    def __init__(self, folder, capsys, contigs=CONTIGS):
        self.folder, self._capsys = folder, capsys
        self.reference = write_fasta(folder / "ref.fa", contigs)
        self._files = 0

    def _name(self):
        self._files += 1
        return self.folder / f"file{self._files}"

    def vcf(self, rows, form="plain", samples=(), lengths=LENGTHS, infos=()):
        declared = "".join(f"##INFO=<ID={key},Number=.,Type=Float>\n" for key in infos)
        text = vcf_text(lengths, rows, samples).replace("#CHROM", f"{declared}#CHROM")
        return write_vcf(self._name(), text, form)

    def _run(self, arguments):
        output = self._name().with_suffix(".h5")
        self._capsys.readouterr()
        status = main([*map(str, ["prior", "-f", self.reference.path, "-o", output, *arguments])])
        self.messages = self._capsys.readouterr().err
        return status, output

    def build(self, *arguments):
        status, output = self._run(arguments)
        assert status == 0, self.messages
        return output

    def prior(self, *arguments):
        return Prior(self.build(*arguments), self.reference)

    def refusal(self, *arguments):
        status, output = self._run(arguments)
        assert status == 1
        assert not list(self.folder.glob(f"*{output.name}*"))
        return self.messages.splitlines()[-1]

    def listing(self, prior, contig=0):
        """(POS, REF, ALT, AC, AN) of each allele."""
        alleles, counts, totals = prior.known(Span(contig, 0, 10**6))
        refs, alts = spell(self.reference, contig, alleles)
        columns = vcf_positions(alleles) + 1, refs, alts, counts, totals
        return [*zip(*(column.tolist() for column in columns), strict=True)]


def shrink_buffers(monkeypatch):
    for module, name, size in [
        (table, "CHUNK_ROWS", 16),
        (writer, "CHUNK_ROWS", 16),
        (sorter, "CELL", 64),
        (build, "CELL", 64),
        (survey, "CELL", 64),
        (vcf_input, "PIECE_BYTES", 300),
    ]:
        monkeypatch.setattr(module, name, size)


def row(position, ref, alt, info=".", *genotypes, contig="chr1", filters="PASS"):
    return (contig, position, ".", ref, alt, ".", filters, info, *genotypes)


def assert_same_file(first, second):
    ours, theirs = (h5py.File(each.path, locking=False) for each in (first, second))
    with ours, theirs:
        names = []
        theirs.visit(names.append)
        for name in (name for name in names if isinstance(theirs[name], h5py.Dataset)):
            np.testing.assert_array_equal(ours[name][:], theirs[name][:], name)
    for name in ("identity", "tally", "heterozygosity", "novelty", "ancestry"):
        assert getattr(first, name) == getattr(second, name), name
