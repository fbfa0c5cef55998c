from fairlog.cli.main import main

main(prog_name="fairlog")
