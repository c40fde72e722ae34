# This runs the qnumcheck of the active environment. To have pre-commit install one instead, name
# qnumcheck's repository and a revision, and the hook qnumcheck.
repos:
  - repo: local
    hooks:
      - id: qnumcheck
        name: qnumcheck
        entry: qnumcheck lint --force-exclude
        language: system
        types_or: [python, jupyter]
        require_serial: true
