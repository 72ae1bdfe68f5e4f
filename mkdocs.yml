site_name: NumLens
site_description: A microscope for how language models handle numbers.
site_dir: build/site
use_directory_urls: false # so that the site also opens from a folder
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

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
            show_source: false
            show_root_toc_entry: false
            show_if_no_docstring: true
            separate_signature: true
            show_signature_annotations: true
            show_bases: false
            members_order: alphabetical
