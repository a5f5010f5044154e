"""Calling from a real S3 server on loopback, with the bytes that it sends counted."""

import gzip
import os
import subprocess
import sys
import threading

import boto3
import pysam
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from bcaller.cli.main import main
from bcaller.simulate.dataset import simulate
from bcaller.simulate.options import SimulationOptions

KEY, SECRET = "AKIATESTTESTTEST", "not-to-be-logged"


class Bucket:
    def __init__(self):
        self.sent, s3 = 0, DomainDispatcherApplication(create_backend_app)

        def counting(environ, start_response):
            for piece in s3(environ, start_response):
                self.sent += len(piece) * ("/reads" in environ["PATH_INFO"])
                yield piece

        self.server = make_server("127.0.0.1", 0, counting, threaded=True)
        self.host = f"127.0.0.1:{self.server.server_port}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    simulate(folder, SimulationOptions(contigs=4, length=2_000_000, panel_size=20))
    fasta = str(folder / "reference.fa")
    assert (
        main(["prior", "-f", fasta, "-o", f"{folder}/prior.h5", f"{folder}/population.vcf.gz"]) == 0
    )
    calling = ["call", "-f", fasta, "--prior", f"{folder}/prior.h5", "-o", f"{folder}/local.vcf.gz"]
    assert main([*calling, f"{folder}/sample1.bam"]) == 0
    return folder


@pytest.fixture(scope="module")
def bucket(folder):
    bucket = Bucket()
    threading.Thread(target=bucket.server.serve_forever, daemon=True).start()
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=f"http://{bucket.host}",
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
    )
    client.create_bucket(Bucket="data")
    for name, key in (
        ("sample1.bam", "reads.bam"),
        ("sample1.bam.bai", "reads.bam.bai"),
        ("prior.h5", "prior.h5"),
    ):
        client.put_object(Bucket="data", Key=key, Body=(folder / name).read_bytes())
    yield bucket
    bucket.server.shutdown()


def records(path):
    return [
        line
        for line in gzip.decompress(path.read_bytes()).splitlines()
        if not line.startswith(b"#")
    ]


def test_shards_fetch_their_own_bytes_and_give_the_local_records(folder, bucket, tmp_path):
    environment = os.environ | {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "HTS_S3_HOST": bucket.host,
        "HTS_S3_ADDRESS_STYLE": "path",
    }

    def run(tool, output, *arguments):
        command = [
            sys.executable,
            "-m",
            "bcaller",
            tool,
            "-f",
            folder / "reference.fa",
            "-o",
            output,
            *arguments,
        ]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert SECRET not in done.stderr
        return output

    reads, prior = "s3+http://data/reads.bam", ("--prior", "s3+http://data/prior.h5")
    bucket.sent = 0
    profile = run("profile", "profile.json", reads)
    profiling, bucket.sent = bucket.sent, 0
    counts = [
        run("count", f"{number}.parquet", *prior, "--profile", profile, "-r", contig, reads)
        for number, contig in enumerate(pysam.FastaFile(str(folder / "reference.fa")).references)
    ]
    size = (folder / "sample1.bam").stat().st_size
    print(f"{size:,} bytes: shards {bucket.sent / size:.2f}, profile {profiling / size:.2f}")
    assert size <= bucket.sent < 1.5 * size
    assert records(tmp_path / run("call", "calls.vcf.gz", *prior, *counts)) == records(
        folder / "local.vcf.gz"
    )
