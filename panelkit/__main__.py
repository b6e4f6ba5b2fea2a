from panelkit.cli import main

raise SystemExit(main())
