from suve.cli import main

main(prog_name="suve")
