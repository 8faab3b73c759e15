from simulation.cli.commands import main

main()
