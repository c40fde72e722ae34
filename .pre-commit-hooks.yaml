- id: qnumcheck
  name: qnumcheck
  description: Find code that loses numerical precision.
  entry: qnumcheck lint --force-exclude
  language: python
  # pre-commit hands these to pip: the linter's own needs, without JAX and the rest.
  additional_dependencies:
    - --no-deps
    - --no-compile
    - lazy-loader>=0.4
    - libcst>=1.8.6
    - pathspec>=0.12.1
    - platformdirs>=4.0
    - rich>=13.7
  types_or: [python, jupyter]
  # One process reads the project's facts once, and spreads the files over the cores itself.
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
