from paired.cli import main

main()
