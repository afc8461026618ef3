from diffsurf.cli import main

main()
