from ds_jit._cli import main

raise SystemExit(main())
