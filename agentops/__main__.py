from agentops.cli.main import main

main(prog_name="agentops")
