site_name: ibl-abm
theme:
  name: material
  font: false # nothing is fetched from other hosts
  features: [navigation.sections]
use_directory_urls: false # so that site/index.html works without a server
markdown_extensions: [tables, pymdownx.superfences]
validation:
  links:
    not_found: info # some links lead to the repository, and the tests check them all
    anchors: warn
nav:
  - index.md
  - tutorial.md
  - Simulating: [simulating.md, tasks.md, populations.md, situations.md, episodes.md, writing.md, decision-maker.md, app.md]
  - Analysing: [reading.md, data.md, iowa.md, hierarchy.md, intervals.md, fitting.md]
  - Models: [models.md, from-pyibl.md, replication.md, adaptive.md, general.md]
  - Reference: [api.md, command-line.md, files.md, cluster.md, performance.md, architecture.md]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
