site_name: NumLens
site_description: A microscope for how language models handle numbers.
site_dir: build/site
use_directory_urls: false # so that the site also opens from a folder
strict: true
exclude_docs: "*.py"
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Contents: index.md
  - Start:
      - install.md
      - tutorial.md
      - findings.md
      - glossary.md
  - How to:
      - models.md
      - experiment.md
      - own-pairs.md
      - own-questions.md
      - own-tools.md
      - talks.md
      - hosting.md
      - cluster.md
      - troubleshooting.md
  - Methods:
      - methods.md
      - published.md
      - speed.md
  - Other studies:
      - arithmetic.md
      - scales.md
      - multiplication.md
  - Reference:
      - python-and-cli.md
      - quantities.md
      - formats.md
  - Made from the code:
      - Python names: reference/python.md
      - reference/commands.md
      - reference/links.md
      - reference/methods.md
      - reference/formats.md
  - For contributors:
      - architecture.md
      - extending.md

theme:
  name: material
  font: false # the site needs no network
  features: [navigation.sections, content.code.copy, search.highlight]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: { warnings: false } # the edits are documented as keywords of **edits
            members: false # a module gives its docstring alone, unless a page asks for more
            show_source: false
            show_root_toc_entry: false
            show_if_no_docstring: true
            separate_signature: true
            show_signature_annotations: true
            show_bases: false
            members_order: alphabetical
