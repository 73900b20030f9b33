from phyloboot.cli import main

main()
