"""How well each model of rates, built from part of a panel, predicts other people's new SNPs."""

import gzip
from pathlib import Path

import numpy as np
from harness import print_table, scratch, shared

from bcaller.formats.genome.reference import BASES, Reference
from bcaller.formats.genome.regions import Regions, read_bed
from bcaller.prior.build import PriorOptions, build_prior
from bcaller.prior.rates import fit_factors
from bcaller.prior.schema import Prior

START, END = 1_000_000, 4_000_000  # what the panel covers
POSITIONS = np.arange(START, END)
SPLITS = 5
EXON, EXON_SPACING, KEPT_IN_EXONS = 150, 3000, 0.5
FEW_PEOPLE, WINDOWS = 20, (200, 1000, 5000, 20_000)
HEADER = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def read_snps(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Each SNP's key, 4 * (position - START) + ALT, and each person's copies of it."""
    keys, copies = [], []
    with gzip.open(path, "rt") as handle:
        for cells in (line.split("\t", 9) for line in handle if not line.startswith("#")):
            if len(cells[3]) == len(cells[4]) == 1 and START < int(cells[1]) <= END:
                keys.append(4 * (int(cells[1]) - 1 - START) + BASES.index(cells[4]))
                copies.append([cell[:3].count("1") for cell in cells[9].split("\t")])
    return np.array(keys), np.array(copies)


class Trial:
    """One set of SNPs to build from, and one to predict."""

    def __init__(self, reference: Reference, keys, counts, total: int, others) -> None:
        self._reference, self._folder = reference, scratch("prior_rates")
        self._known, self._new = keys[counts > 0], np.setdiff1d(others, keys[counts > 0])
        self._counts = counts[counts > 0]
        self._bases = reference.fetch(0, START - 1, END + 1)
        self._open = (np.arange(4) != self._bases[1:-1, None]).ravel()
        self._open[self._known] = False
        lines = [
            f"20\t{START + key // 4 + 1}\t.\t{BASES[self._bases[key // 4 + 1]]}\t{BASES[key % 4]}"
            f"\t.\t.\tAC={count};AN={total}\n"
            for key, count in zip(self._known, self._counts, strict=True)
        ]
        (self._folder / "half.vcf").write_text(HEADER + "".join(lines))

    def prior(self, genes: Path | None = None) -> Prior:
        path = self._folder / "prior.h5"
        build_prior(
            self._reference.path, [self._folder / "half.vcf"], path, PriorOptions(genes=genes)
        )
        return Prior(path, self._reference)

    def gain(self, rates: np.ndarray) -> float:
        """Bits a new SNP over a flat rate, of where it lies and what it changes to."""
        rates = np.broadcast_to(rates, (END - START, 4)).ravel()
        return float(np.log2(rates[self._new] / rates[self._open].mean()).mean())

    def triplets(self, prior: Prior) -> np.ndarray:
        return prior.triplets[self._bases[:-2], self._bases[1:-1], self._bases[2:]]

    def whole_model(self, genes: Path | None = None) -> float:
        prior = self.prior(genes)
        return self.gain(self.triplets(prior) * prior.local(0, POSITIONS).snp_factor[:, None])

    def parts(self) -> dict[str, float]:
        prior = self.prior()
        count = len(POSITIONS) // prior.window
        slots = self._known // 4 // prior.window * 2 + (self._counts > 1)
        by_rarity = np.bincount(slots, minlength=2 * count).reshape(-1, 2)
        sites = by_rarity.sum(axis=1)
        plain, shrunk = (
            fit_factors(each, np.ones(count), np.zeros(count))[0].repeat(prior.window)[:, None]
            for each in (np.outer(sites, [1, 0]), by_rarity)
        )
        models = {
            "flat": np.ones(1),
            "raw windows, by sum of AC (P_mut)": prior.mutation_rates(0, POSITIONS)[:, None],
            "raw windows, by sites (at least 0.5)": sites.clip(0.5).repeat(prior.window)[:, None],
            "windows shrunk for Poisson noise alone": plain,
            "shrunk windows": shrunk,
            "substitution matrix": prior.substitution[self._bases[1:-1]],
            "triplets": self.triplets(prior),
        }
        return {name: self.gain(rates) for name, rates in models.items()}


def simulated_exons(genes: Regions, chance: np.random.Generator, path: Path) -> Regions:
    starts = chance.choice(POSITIONS[:-EXON], len(POSITIONS) // EXON_SPACING)
    exons = Regions((0, start, start + EXON) for start in starts) & genes
    path.write_text("".join(f"20\t{start}\t{end}\n" for _, start, end in exons))
    return exons


class SmallPanel:
    """A few people to build from. The SNPs that only the others have are to be predicted."""

    def __init__(self, reference: Reference, records: list[list[str]], seed: int) -> None:
        self._reference, self._vcf = reference, scratch("prior_rates") / f"few{seed}.vcf"
        copies = np.array([[cell[:3].count("1") for cell in cells[9:]] for cells in records])
        people = np.random.default_rng(seed).permutation(copies.shape[1])[:FEW_PEOPLE]
        counts = copies[:, people].sum(axis=1)
        lines = [
            "\t".join([*cells[:7], f"AC={count};AN={2 * FEW_PEOPLE}\n"])
            for cells, count in zip(records, counts, strict=True)
            if count
        ]
        self._vcf.write_text(HEADER + "".join(lines))
        offsets = np.array([int(cells[1]) - 1 - START for cells in records])
        is_snp = np.array([len(cells[3]) == len(cells[4]) for cells in records])
        self._known = offsets[is_snp & (counts > 0)]
        self._new = offsets[is_snp & (counts == 0) & copies.any(axis=1)]

    def _prior(self, **options) -> Prior:
        path = self._vcf.with_name(f"few{len(options)}.h5")
        build_prior(self._reference.path, [self._vcf], path, PriorOptions(**options))
        return Prior(path, self._reference)

    def gains(self, window: int) -> dict[str, float]:
        """Bits a new SNP over a flat rate, of which window it lies in."""
        plain, learned = self._prior(window=window), self._prior(window=window, learn=True)
        bases = self._reference.fetch(0, START - 1, END + 1)
        triplets = plain.triplets.sum(axis=3)[bases[:-2], bases[1:-1], bases[2:]]
        sites = np.bincount(self._known // window, minlength=len(POSITIONS) // window)
        models = {
            "raw, by sum of AC": plain.mutation_rates(0, POSITIONS),
            "raw, by sites": sites.clip(0.5).repeat(window),
            "default": triplets * plain.local(0, POSITIONS).snp_factor,
            "learned": triplets * learned.local(0, POSITIONS).snp_factor,
        }
        sums = {name: rates.reshape(-1, window).sum(axis=1) for name, rates in models.items()}
        return {
            name: np.log2(rates[self._new // window] / rates.mean()).mean()
            for name, rates in sums.items()
        }


def small_panels() -> None:
    data = shared() / "data" / "chr20"
    reference = Reference(data / "chr20.b37.fa.gz")
    with gzip.open(data / "panel.vcf.gz", "rt") as handle:
        records = [line.split("\t") for line in handle if not line.startswith("#")]
    records = [cells for cells in records if START < int(cells[1]) <= END]
    panels = [SmallPanel(reference, records, seed) for seed in range(SPLITS)]
    rows = []
    for window in WINDOWS:
        trials = [panel.gains(window) for panel in panels]
        table = np.array([[*gains.values()] for gains in trials])
        lead = table[:, -1] - table[:, -2]
        wins = f"{(table[:, -1] > table[:, :2].max(axis=1)).sum()} of {SPLITS}"
        means = (f"{mean:.4f}" for mean in table.mean(axis=0))
        rows.append((window, *means, f"{lead.std(ddof=1):.4f}", wins))
    header = ["window", *trials[0], "SD of learned - default", "learned beats raw"]
    print_table(f"{FEW_PEOPLE} people: bits a new SNP over flat", header, rows)


def half_panels() -> None:
    data, exon_path = shared() / "data" / "chr20", scratch("prior_rates") / "exons.bed"
    reference = Reference(data / "chr20.b37.fa.gz")
    genes = read_bed(data / "genes.bed", reference)
    keys, copies = read_snps(data / "panel.vcf.gz")
    donor_keys, donor_copies = read_snps(data / "donors.vcf.gz")
    others = np.union1d(keys[copies.any(axis=1)], donor_keys[donor_copies.any(axis=1)])
    results, checks = [], []
    for seed in range(SPLITS):
        chance = np.random.default_rng(seed)
        half = chance.permutation(copies.shape[1])[: copies.shape[1] // 2]
        counts, total = copies[:, half].sum(axis=1), 2 * len(half)
        trial = Trial(reference, keys, counts, total, others)
        gains = trial.parts() | {"triplets and shrunk windows": trial.whole_model()}
        gains["the same, with real gene spans"] = trial.whole_model(data / "genes.bed")
        prior, heterozygous = trial.prior(), (donor_copies == 1).mean(axis=1)
        lacked = heterozygous[~np.isin(donor_keys, keys[counts > 0])].sum() / heterozygous.sum()
        checks.append(
            [prior.heterozygosity, heterozygous.sum() / len(POSITIONS), prior.novelty, lacked]
        )

        coding = simulated_exons(genes, chance, exon_path).contains(0, START + others // 4)
        kept = others[~coding | (chance.random(len(others)) < KEPT_IN_EXONS)]
        trial = Trial(reference, keys, counts * np.isin(keys, kept), total, kept)
        gains["simulated exons, not given"] = trial.whole_model()
        gains["simulated exons, given"] = trial.whole_model(exon_path)
        results.append(gains)
    table = np.array([[*gains.values()] for gains in results]).T
    rows = [
        (name, f"{row.mean():.4f}", f"{row.std(ddof=1):.4f}")
        for name, row in zip(results[0], table, strict=True)
    ]
    print_table("Held-out log likelihood", ["model", "bits a SNP over flat", "SD of splits"], rows)
    means = np.mean(checks, axis=0).tolist()
    rows = [("heterozygosity", *means[:2]), ("novelty", *means[2:])]
    print_table("Estimates", ["", "from half of the panel", "in the donors"], rows)


if __name__ == "__main__":
    half_panels()
    small_panels()
