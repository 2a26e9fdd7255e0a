from whichroad.cli.app import main

main()
