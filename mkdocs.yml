site_name: fastreg
site_dir: build/site
theme:
  name: material
  font: false
markdown_extensions: [tables, pymdownx.superfences, pymdownx.highlight]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            filters: ["!^_"]
            extensions: [docs/hooks.py]
nav:
  - Quick start: index.md
  - choosing.md
  - from-scikit-learn.md
  - from-glmnet.md
  - network.md
  - large-data.md
  - deployment.md
  - limits.md
  - benchmarks.md
  - reference.md
  - architecture.md
  - contributing.md
exclude_docs: "*.py"
