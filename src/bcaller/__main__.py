from bcaller.cli.main import run

run()
