from playcall.cli.main import main

main()
