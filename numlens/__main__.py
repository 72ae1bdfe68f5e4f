from numlens.cli import main

main()
