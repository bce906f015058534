site_name: regret-envs
site_dir: build/site
use_directory_urls: false
exclude_docs: "*.py"
hooks: [scripts/docs_hooks.py]

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 3
extra_css: [style.css]

validation:
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: {noclasses: true}
  - toc: {permalink: "#"}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            docstring_section_style: list
            extensions:
              - griffe_sphinx # reads the `#:` comments of attributes
              - scripts/docs_examples.py
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_toc_entry: false
            show_labels: false
            show_signature_annotations: true
            show_source: false
