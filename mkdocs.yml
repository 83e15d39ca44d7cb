# `./run docs` builds the site. `python -m http.server -d build/site` serves it, which search needs.
site_name: feedline
site_description: A fast, exactly reproducible data loader for deep learning
site_dir: build/site
use_directory_urls: false

theme:
  name: material
  font: false # The default fonts load from another host.
  features: [content.code.copy, navigation.expand, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [site.css]

# With --strict, each of these warnings fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search:
      separator: '[\s\-.,:=/()\[\]"]+' # So that "Loader" finds fl.Loader(...).
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false # Reads the source, so that it needs no compiled extension.
            filters: ["!^_", "^__(iter|len|getitem)__$"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - Everyday tasks:
          - guides/drop-in.md
          - guides/loading-data.md
          - guides/migrating.md
          - guides/multi-gpu.md
          - guides/resuming.md
          - guides/bad-files.md
          - guides/python-steps.md
          - guides/samplers.md
          - guides/remote.md
          - guides/streams.md
          - guides/frameworks.md
          - guides/cpp.md
      - Pipelines:
          - guides/recipes.md
          - guides/detection.md
          - guides/audio.md
      - Loading faster:
          - guides/profiling.md
          - guides/planning.md
          - guides/caching.md
          - guides/prepare.md
          - guides/cuda.md
          - guides/ray.md
          - guides/pim.md
  - Reference:
      - reference/loader.md
      - reference/data-loader.md
      - reference/sources.md
      - reference/tables.md
      - reference/streams.md
      - reference/operators.md
      - reference/transforms.md
      - reference/python-api.md
      - reference/command-line.md
      - reference/jpeg-index.md
      - reference/url-requests.md
      - reference/formats.md
      - reference/prepared-set-checks.md
      - reference/limits.md
      - reference/performance.md
      - Internals:
          - architecture.md
          - reference/cuda-internals.md
          - reference/pim-simulator.md
