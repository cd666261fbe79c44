from rxdb_extractor.cli.main import console

raise SystemExit(console())
