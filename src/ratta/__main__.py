from ratta._cli import main

main()
