from koordctl.main import main

main()
