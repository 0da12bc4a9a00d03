"""Side-by-side measurements against the installed Ultralytics. Run them on an idle machine."""
