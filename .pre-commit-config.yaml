# The linters of .ci/run, from this project's own environment: `.venv/bin/pip install -e '.[test,lint]'`.
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^panelkit/
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: .venv/bin/lint-imports
        language: system
        files: ^(panelkit/|pyproject\.toml$)
        pass_filenames: false
