from rxdb_extractor.cli.main import main

raise SystemExit(main())
