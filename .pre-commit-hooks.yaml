- id: qnumcheck
  name: qnumcheck
  description: Find code that loses numerical precision.
  entry: qnumcheck lint --force-exclude
  language: python
  types_or: [python, jupyter]
  # One process reads the project's facts once, and spreads the files over the cores itself.
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
