"""The notebook runner behind ``./run_all.sh run``; docs/running.md describes it."""
