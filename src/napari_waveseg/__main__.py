from napari_waveseg.cli import main

raise SystemExit(main())
