repos:
  - repo: local
    hooks:
      - id: lint
        name: style, types and the import rule
        entry: make lint
        language: system
        pass_filenames: false
        types_or: [python, toml]
